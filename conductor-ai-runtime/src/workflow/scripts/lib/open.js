// The first messages of a run, and the context of its first turn.

/** @import { Entry, Sealed, StartRecord, TurnContext } from '../records.js' */
import { openingOf } from './log.js';
import { seal } from './sealed.js';

/** @typedef {{ context: Sealed<TurnContext>, opening: Sealed<Entry[]>, log: Sealed<Entry[]>[] }} Opened */

/**
 * @param {StartRecord} record
 * @param {boolean} keepsLog
 * @returns {{ entries: Entry[], opened: Opened }}
 */
export function open(record, keepsLog) {
  const { instructions, session, state, team, origin } = record;
  const entries = openingOf(record);
  if (instructions) entries.unshift({ role: 'system', text: instructions, private: true });
  /** @type {TurnContext} */
  const context = { session, state, team, origin, turn: 1, refusals: {}, signals: 0 };
  const opening = seal(entries);
  return { entries, opened: { context: seal(context), opening, log: keepsLog ? [opening] : [] } };
}
