/** @import { TurnContext } from '../records.js' */

export const CHARACTERS_PER_TOKEN = 4;

/**
 * Whether the conversation of the server's model is to be compacted before the next call.
 * @param {TurnContext} context
 * @returns {boolean}
 */
export function isCompactionDue({ stored, tokens = 0, compactAbove, isTooLong, isCompacted }) {
  if (!compactAbove || isCompacted) return false;
  return isTooLong || Math.max(tokens, stored.characters / CHARACTERS_PER_TOKEN) > compactAbove;
}
