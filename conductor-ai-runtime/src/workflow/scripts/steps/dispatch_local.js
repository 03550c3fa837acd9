// INLINE. As `dispatch`, in half the bytes, for an agent whose tools our worker decodes and runs.

/** @import { Route } from '../records.js' */
/** @import { Dispatched, Inputs } from '../lib/dispatch.js' */
import { dispatch } from '../lib/dispatch.js';
import { localTask } from '../lib/tasks.js';

/**
 * @param {Inputs} inputs
 * @param {Route[]} tools
 * @returns {Dispatched}
 */
export function run(inputs, tools) {
  return dispatch(inputs, tools, { makers: { local: localTask }, restore: (args) => ({ args }) });
}
