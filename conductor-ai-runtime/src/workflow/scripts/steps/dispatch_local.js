// INLINE. As `dispatch`, in half the bytes, for an agent whose tools our worker decodes and runs.

/** @import { Config, Dispatched, Inputs } from '../lib/dispatch.js' */
import { dispatch } from '../lib/dispatch.js';
import { localTask } from '../lib/tasks.js';

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @returns {Dispatched}
 */
export function run(inputs, config) {
  return dispatch(inputs, config, { makers: { local: localTask }, restore: (args) => ({ args }) });
}
