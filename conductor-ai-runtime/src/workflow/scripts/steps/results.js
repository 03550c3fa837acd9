// SWITCH. Reads the results of the tasks that `dispatch` made.

/** @import { Sealed, TurnRecord } from '../records.js' */
/** @import { Config, Inputs } from '../lib/results.js' */
import { ALL_OUTPUT_READERS } from '../lib/outputs.js';
import { collectResults } from '../lib/results.js';

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs, config) {
  return collectResults(inputs, ALL_OUTPUT_READERS, config);
}
