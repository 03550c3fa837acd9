// SWITCH. Puts the approver's answer into the record.

/** @import { Foreign, JsonObject, Sealed, TurnRecord } from '../records.js' */
import { admit, isYes } from '../lib/admit.js';
import { asText, seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<TurnRecord>, asked: boolean, answer: Foreign<JsonObject | null> }} inputs
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs) {
  if (!inputs.asked) return inputs.record;
  const record = unseal(inputs.record);
  const answer = admit(inputs.answer) ?? {};
  const reason = asText(answer.reason ?? '');
  // Anything but a clear yes runs nothing.
  if (isYes(answer.approved)) record.comment = reason;
  else record.end = { kind: 'rejected', reason };
  return seal(record);
}
