// A wait that nobody has answered in time.

/** @import { End } from '../records.js' */

export const UNANSWERED = 'Nobody has answered in time.';

/** @type {End} */
export const PAST_DEADLINE = { kind: 'timed_out', reason: 'nobody has answered a wait by its deadline' };

/**
 * A wait that someone has failed or cancelled has the same status, and must not pass for one.
 * @param {string | null | undefined} reason Why the wait's task has not completed.
 * @returns {boolean}
 */
export function hasExpired(reason) {
  return /^(Task timed out after |responseTimeout: )/.test(reason ?? '');
}
