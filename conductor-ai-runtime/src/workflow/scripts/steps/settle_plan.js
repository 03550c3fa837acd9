// INLINE. Ends a turn of a plan, whose later steps read the results.

/** @import { Config, Inputs, Settled } from '../lib/settle.js' */
import { withHeld } from '../lib/held.js';
import { unseal } from '../lib/sealed.js';
import { settle } from '../lib/settle.js';

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @returns {Settled}
 */
export function run(inputs, config) {
  return settle(inputs, config, { readReply: () => unseal(inputs.record), withHeld });
}
