// SWITCH. Acts on a person's review of a prompt or an answer.

/** @import { Foreign, JsonObject, OnDeadline, Sealed, TurnRecord } from '../records.js' */
import { admit, isYes } from '../lib/admit.js';
import { PAST_DEADLINE, UNANSWERED, hasExpired } from '../lib/deadline.js';
import { asText, seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<TurnRecord>, answer: Foreign<JsonObject | null>, failure?: string | null }} inputs
 * @param {{ guardrail: string, onDeadline?: OnDeadline | null }} config
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs, { guardrail, onDeadline }) {
  const record = unseal(inputs.record);
  const { review } = record;
  if (review === undefined) return inputs.record;
  delete record.review;
  const answer = admit(inputs.answer) ?? {};
  if (hasExpired(inputs.failure)) {
    if (onDeadline === 'deny') record.end = { kind: 'refused', guardrail, reason: `${review} ${UNANSWERED}` };
    if (onDeadline === 'end') record.end = PAST_DEADLINE;
  } else if (typeof answer.edited_output === 'string') {
    record.text = answer.edited_output;
  } else if (!isYes(answer.approved)) {
    record.end = { kind: 'refused', guardrail, reason: asText(answer.reason || review) };
  }
  return seal(record);
}
