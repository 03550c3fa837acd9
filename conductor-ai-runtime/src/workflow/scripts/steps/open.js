// INLINE. Writes the first messages, and the context of the first turn.

/** @import { Entry, Sealed, StartRecord, TurnContext } from '../records.js' */
/** @import { Request } from '../lib/pin.js' */
import { openingOf } from '../lib/log.js';
import { renderPinned } from '../lib/pin.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<StartRecord> }} inputs
 * @param {{ keepsLog: boolean, asksModel: boolean }} config
 * @returns {Partial<Request> & { context: Sealed<TurnContext>, opening: Sealed<Entry[]>, log: Sealed<Entry[]>[] }}
 */
export function run(inputs, { keepsLog, asksModel }) {
  const record = unseal(inputs.record);
  const { instructions, session, state, team } = record;
  const entries = openingOf(record);
  if (instructions) entries.unshift({ role: 'system', text: instructions, private: true });
  /** @type {TurnContext} */
  const context = { session, state, team, turn: 1, refusals: {}, signals: 0 };
  const opening = seal(entries);
  return {
    context: seal(context),
    opening,
    log: keepsLog ? [opening] : [],
    ...(asksModel && renderPinned(entries)),
  };
}
