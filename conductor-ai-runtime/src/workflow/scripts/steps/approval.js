// SWITCH. Puts the approver's answer into the record.

/** @import { Foreign, JsonObject, Sealed, TurnRecord } from '../records.js' */
import { admit, isYes } from '../lib/admit.js';
import { asText, seal, unseal } from '../lib/sealed.js';

/**
 * @typedef {object} Inputs
 * @property {Sealed<TurnRecord>} record
 * @property {boolean} asked
 * @property {Foreign<JsonObject | null>} answer
 * @property {Sealed<(string | null)[]> | null} [errors] For each call that was not shown, since it cannot run.
 */

/**
 * @param {Inputs} inputs
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs) {
  if (!inputs.asked && !inputs.errors) return inputs.record;
  const record = unseal(inputs.record);
  for (const [index, error] of (inputs.errors ? unseal(inputs.errors) : []).entries()) {
    if (error) record.calls[index].result ??= { error };
  }
  if (!inputs.asked) return seal(record);
  const answer = admit(inputs.answer) ?? {};
  const reason = asText(answer.reason ?? '');
  // Anything but a clear yes runs nothing.
  if (isYes(answer.approved)) record.comment = reason;
  else record.end = { kind: 'rejected', reason };
  return seal(record);
}
