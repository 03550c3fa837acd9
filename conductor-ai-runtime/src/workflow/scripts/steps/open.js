// INLINE. Opens the conversation of a model that the server calls.

/** @import { Entry, Forked, Sealed, ServerMessage, StartRecord, TurnContext } from '../records.js' */
import { open } from '../lib/open.js';
import { renderPinned } from '../lib/pin.js';
import { seal, unseal } from '../lib/sealed.js';
import { isCompactionDue } from '../lib/tokens.js';

/**
 * @typedef {object} Opened
 * @property {Sealed<TurnContext>} context
 * @property {{ result: { news: Sealed<Entry[]>, messages: ServerMessage[] } }} first As the loop holds a turn.
 * @property {'turn' | 'leg'} next Only a leg compacts.
 * @property {string} last
 */

/**
 * @param {{ record: Sealed<StartRecord>, forked?: Sealed<Forked> }} inputs
 * @param {{ compactAbove: number | null, afterLegs: string }} config
 * @returns {Opened}
 */
export function run({ record, forked }, { compactAbove, afterLegs }) {
  const { entries, opening, context } = open(unseal(record), forked);
  context.compactAbove = compactAbove ?? undefined;
  const { messages, ...pinned } = renderPinned(entries);
  context.stored.conversation += pinned.padding?.length ?? 0;
  const next = isCompactionDue(context) ? 'leg' : 'turn';
  return {
    ...pinned,
    context: seal(context),
    first: { result: { news: opening, messages } },
    next,
    last: afterLegs,
  };
}
