// INLINE. Shows the record's text to a guardrail's judge, or to the person who reviews it.

/** @import { Sealed, TurnRecord } from '../records.js' */
import { guard } from '../lib/expose.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<TurnRecord> }} inputs
 * @param {{ guardrail: string, heading: string }} config The heading is added here, since the server
 *   alters a value that an expression joins to other text.
 * @returns {{ content: string, wait?: string }}
 */
export function run({ record }, { guardrail, heading }) {
  const { text, review } = unseal(record);
  const content = guard(heading + text);
  if (review === undefined) return { content };
  return { content, wait: seal({ kind: 'review', guardrail, reason: review, content: text }) };
}
