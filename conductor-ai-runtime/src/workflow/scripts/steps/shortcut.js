// SWITCH. Chooses the case that a reply of the server's model takes.

/** @import { ModelOutput } from '../records.js' */
/** @import { Config } from '../lib/shortcut.js' */
import { shortcut } from '../lib/shortcut.js';

/**
 * @param {{ output: ModelOutput }} inputs
 * @param {Config} config
 * @returns {string}
 */
export function run({ output }, config) {
  return shortcut(output, config);
}
