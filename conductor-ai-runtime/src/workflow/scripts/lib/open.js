// The first messages of a run, and the context of its first turn.

/** @import { Entry, Forked, Sealed, StartRecord, TurnContext } from '../records.js' */
import { loadedAfter } from './loaded.js';
import { openingOf } from './log.js';
import { seal, unseal } from './sealed.js';
import { storedAtFirst } from './stored.js';

/**
 * @param {StartRecord} record
 * @param {Sealed<Forked>} [forked]
 * @returns {{ entries: Entry[], opening: Sealed<Entry[]>, context: TurnContext }}
 */
export function open(record, forked) {
  const { instructions, session, state, team, origin, deadline } = record;
  const { entries, turn } = forked ? unseal(forked) : { entries: openingOf(record), turn: 1 };
  if (instructions) entries.unshift({ role: 'system', text: instructions, private: true });
  const opening = seal(entries);
  const counts = { turn, passes: 0, refusals: {}, signals: 0, stored: storedAtFirst(opening) };
  const loaded = loadedAfter([], entries);
  return { entries, opening, context: { session, state, team, origin, deadline, loaded, ...counts } };
}
