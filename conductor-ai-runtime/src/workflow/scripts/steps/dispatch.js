// INLINE. Makes the tasks of a turn's calls, for tools of any kind.

/** @import { Abilities, Config, Dispatched, Inputs } from '../lib/dispatch.js' */
import { dispatch } from '../lib/dispatch.js';
import { restoreArguments } from '../lib/restore.js';
import { ALL_TASK_MAKERS } from '../lib/tasks.js';

/** @type {Abilities['restore']} */
function restore(given, { guide, original }, call) {
  // A worker leaves the arguments of a discovered tool as they are.
  return restoreArguments(given, guide ?? 'keep', call.decoded === true && original === undefined);
}

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @returns {Dispatched}
 */
export function run(inputs, config) {
  return dispatch(inputs, config, { makers: ALL_TASK_MAKERS, restore });
}
