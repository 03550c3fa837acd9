// What decides whether a branch of steps is taken.

/** @import { TurnRecord } from '../records.js' */

/**
 * Whether it is a prompt or an answer that nothing has refused yet.
 * @param {TurnRecord} record
 * @returns {boolean}
 */
export function isOpen({ end, refusal, calls }) {
  return !end && !refusal && calls.length === 0;
}
