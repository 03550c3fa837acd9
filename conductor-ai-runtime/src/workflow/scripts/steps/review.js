// SWITCH. Acts on a person's review of a prompt or an answer.

/** @import { Foreign, JsonObject, Sealed, TurnRecord } from '../records.js' */
import { admit, isYes } from '../lib/admit.js';
import { asText, seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<TurnRecord>, answer: Foreign<JsonObject | null> }} inputs
 * @param {{ guardrail: string }} config
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs, { guardrail }) {
  const record = unseal(inputs.record);
  const { review } = record;
  if (review === undefined) return inputs.record;
  delete record.review;
  const answer = admit(inputs.answer) ?? {};
  if (typeof answer.edited_output === 'string') {
    record.text = answer.edited_output;
  } else if (!isYes(answer.approved)) {
    record.end = { kind: 'refused', guardrail, reason: asText(answer.reason || review) };
  }
  return seal(record);
}
