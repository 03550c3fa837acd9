// The first messages of a run, and the context of its first turn.

/** @import { Entry, Sealed, StartRecord, TurnContext } from '../records.js' */
import { openingOf } from './log.js';
import { seal } from './sealed.js';
import { storedAtFirst } from './stored.js';

/**
 * @param {StartRecord} record
 * @returns {{ entries: Entry[], opening: Sealed<Entry[]>, context: TurnContext }}
 */
export function open(record) {
  const { instructions, session, state, team, origin, deadline } = record;
  const entries = openingOf(record);
  if (instructions) entries.unshift({ role: 'system', text: instructions, private: true });
  const opening = seal(entries);
  const counts = { turn: 1, passes: 0, refusals: {}, signals: 0, stored: storedAtFirst(opening) };
  return { entries, opening, context: { session, state, team, origin, deadline, ...counts } };
}
