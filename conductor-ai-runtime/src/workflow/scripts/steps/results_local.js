// SWITCH. Reads the results of the tasks that `dispatch_local` made.

/** @import { Sealed, TurnRecord } from '../records.js' */
/** @import { Config, Inputs } from '../lib/results.js' */
import { fromWorker } from '../lib/outputs.js';
import { collectResults } from '../lib/results.js';

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs, config) {
  return collectResults(inputs, { local: fromWorker }, config);
}
