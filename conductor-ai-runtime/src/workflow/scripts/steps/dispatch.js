// INLINE. Makes the tasks of a turn's calls, for tools of any kind.

/** @import { Route } from '../records.js' */
/** @import { Abilities, Dispatched, Inputs } from '../lib/dispatch.js' */
import { dispatch } from '../lib/dispatch.js';
import { restoreArguments } from '../lib/restore.js';
import { ALL_TASK_MAKERS } from '../lib/tasks.js';

/** @type {Abilities['restore']} */
function restore(given, { guide }, call) {
  return restoreArguments(given, guide ?? 'keep', call.decoded === true);
}

/**
 * @param {Inputs} inputs
 * @param {Route[]} tools
 * @returns {Dispatched}
 */
export function run(inputs, tools) {
  return dispatch(inputs, tools, { makers: ALL_TASK_MAKERS, restore });
}
