// SWITCH. Reads the results of the tasks that `dispatch_local` made.

/** @import { Sealed, TurnRecord } from '../records.js' */
/** @import { Inputs } from '../lib/results.js' */
import { fromWorker } from '../lib/outputs.js';
import { collectResults } from '../lib/results.js';

/**
 * @param {Inputs} inputs
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs) {
  return collectResults(inputs, { local: fromWorker });
}
