// INLINE. Opens a leg whose conversation is for the server's model.

/** @import { Entry, Sealed, ServerMessage, TurnContext } from '../records.js' */
import { renderPinned } from '../lib/pin.js';
import { unseal } from '../lib/sealed.js';

/**
 * @param {{ context: Sealed<TurnContext>, result: { first: { result: { news: Sealed<Entry[]> } } } }} inputs
 * @returns {{ context: Sealed<TurnContext>, first: { result: { messages: ServerMessage[] } } }}
 */
export function run({ context, result }) {
  const { messages, ...pinned } = renderPinned(unseal(result.first.result.news));
  return { ...pinned, context, first: { result: { messages } } };
}
