// INLINE. Opens a leg whose conversation is for the server's model.

/** @import { Entry, Sealed, ServerMessage, TurnContext } from '../records.js' */
import { renderPinned } from '../lib/pin.js';
import { seal, unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';

/**
 * @param {{ context: Sealed<TurnContext>, result: { first: { result: { news: Sealed<Entry[]> } } } }} inputs
 * @returns {{ context: Sealed<TurnContext>, first: { result: { messages: ServerMessage[] } } }}
 */
export function run(inputs) {
  const { news: log } = inputs.result.first.result;
  const { messages, ...pinned } = renderPinned(unseal(log));
  const context = unseal(inputs.context);
  // A compaction has counted only the log.
  const least = storedSize(log) + (pinned.padding?.length ?? 0);
  context.stored.conversation = Math.max(context.stored.conversation, least);
  return { ...pinned, context: seal(context), first: { result: { messages } } };
}
