/** @import { Context, Leg } from '../records.js' */

/**
 * What the next execution is told of its run.
 * @param {Context} context
 * @param {string} execution The one that ends.
 * @param {number} passes
 * @returns {Leg}
 */
export function nextLeg({ leg }, execution, passes) {
  return { ...leg, run: leg?.run ?? execution, previous: execution, passes };
}
