// INLINE. Decides how a leg compacts the conversation that it was given, and writes the request for a summary.

/** @import { Entry, Sealed, ServerMessage, TurnContext } from '../records.js' */
import { decide, transcriptOf, weigh } from '../lib/compaction.js';
import { render } from '../lib/render.js';
import { seal, unseal } from '../lib/sealed.js';
import { CHARACTERS_PER_TOKEN, isCompactionDue } from '../lib/tokens.js';

/**
 * @typedef {object} Weighing
 * @property {number} [from]
 * @property {boolean} summarises
 * @property {Sealed<Entry[]>[]} [log] The request, for a hook.
 * @property {ServerMessage[]} [messages] The same for the model.
 */

/**
 * @param {{ context: Sealed<TurnContext>, log: Sealed<Entry[]> }} inputs
 * @param {{ tokens: number, instructions: string, maxHookBytes: number | null }} config Without a hook, the last is null.
 * @returns {Weighing}
 */
export function run(inputs, { tokens, instructions, maxHookBytes }) {
  const context = unseal(inputs.context);
  if (!isCompactionDue(context)) return { summarises: false };
  const entries = unseal(inputs.log);
  const length = inputs.log.length;
  // Dense text has more tokens than its length suggests, which the provider has reported.
  const threshold = tokens * Math.min(CHARACTERS_PER_TOKEN, length / (context.tokens ?? 0));
  const decision = decide(entries.map(weigh), threshold, context.isTooLong === true);
  if (!decision?.summarises) return { summarises: false, ...decision };

  const limit = context.isTooLong ? Math.min(threshold, length / 2) : threshold;
  // The steps around a hook hold the request twice.
  const room = maxHookBytes ? (0.9 * maxHookBytes * length) / context.stored.conversation : Infinity;
  const text = transcriptOf(entries.slice(0, decision.from), Math.min(limit, room));
  /** @type {Entry[]} */
  const request = [
    { role: 'system', text: instructions },
    { role: 'user', text },
  ];
  return { ...decision, log: maxHookBytes ? [seal(request)] : [], messages: render(request) };
}
