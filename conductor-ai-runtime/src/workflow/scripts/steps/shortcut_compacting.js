// SWITCH. As `shortcut`, for an agent that compacts once when a request is refused as too long.

/** @import { ModelOutput, Sealed, TurnContext } from '../records.js' */
/** @import { Config } from '../lib/shortcut.js' */
import { saysTooLong } from '../lib/failure.js';
import { TOO_LONG } from '../lib/protocol.js';
import { unseal } from '../lib/sealed.js';
import { shortcut } from '../lib/shortcut.js';

/**
 * @param {{ output: ModelOutput, reason: string | null, context: Sealed<TurnContext> }} inputs
 * @param {Config} config
 * @returns {string}
 */
export function run({ output, reason, context }, config) {
  return reason && saysTooLong(reason) && !unseal(context).isTooLong ? TOO_LONG : shortcut(output, config);
}
