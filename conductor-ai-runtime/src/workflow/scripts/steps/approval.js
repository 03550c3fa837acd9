// SWITCH. Puts the approver's answer into the record.

/** @import { CallDecision, Foreign, JsonObject, OnDeadline, Sealed, TurnRecord } from '../records.js' */
import { admit, isYes } from '../lib/admit.js';
import { PAST_DEADLINE, UNANSWERED, hasExpired } from '../lib/deadline.js';
import { DECISIONS, IS_EDITED } from '../lib/protocol.js';
import { asText, seal, unseal } from '../lib/sealed.js';

/** Of changed arguments, as the model is told them. */
const MAX_TOLD = 2000;

/**
 * @typedef {object} Inputs
 * @property {Sealed<TurnRecord>} record
 * @property {boolean} asked
 * @property {Foreign<JsonObject | null>} answer
 * @property {Sealed<(string | null)[]> | null} [errors] For each call that was not shown, since it cannot run.
 * @property {Sealed<TurnRecord> | null} [rechecked] The record with changed arguments, of the latest turn that had any.
 * @property {string | null} [failure] That of the wait.
 * @property {Sealed<number[]>} [pending] The calls that need a decision.
 */

/**
 * @param {TurnRecord} record
 * @param {CallDecision[]} decisions
 * @param {boolean} isRechecked Whether the record has the changed arguments already.
 * @returns {string} What the model is told of those.
 */
function decide({ calls }, decisions, isRechecked) {
  const told = [];
  for (const { index, denial, arguments: args } of decisions) {
    const call = calls[index];
    if (denial !== undefined) {
      Object.assign(call, { result: { error: `The call was denied. ${denial}`.trim() }, withheld: true });
    } else if (args !== undefined) {
      if (!isRechecked) call.arguments = args;
      const text = Array.from(asText(args));
      const shown = text.slice(0, MAX_TOLD).join('') + (text.length > MAX_TOLD ? '...' : '');
      told.push(`The arguments of the call ${call.id} to \`${call.name}\` were changed to ${shown}`);
    }
  }
  return told.join('\n');
}

/**
 * @param {Inputs} inputs
 * @param {OnDeadline | null} onDeadline
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs, onDeadline) {
  if (!inputs.asked && !inputs.errors) return inputs.record;
  const answer = (inputs.asked && admit(inputs.answer)) || {};
  const rechecked = answer[IS_EDITED] === true && inputs.rechecked;
  const record = unseal(rechecked || inputs.record);
  for (const [index, error] of (inputs.errors ? unseal(inputs.errors) : []).entries()) {
    if (error) record.calls[index].result ??= { error };
  }
  if (!inputs.asked) return seal(record);

  const reason = asText(answer.reason ?? '');
  const decisions = /** @type {Sealed<CallDecision[]> | undefined} */ (answer[DECISIONS]);
  if (hasExpired(inputs.failure)) {
    const pending = onDeadline === 'deny' && inputs.pending ? unseal(inputs.pending) : [];
    const denials = pending.map((index) => ({ index, denial: UNANSWERED }));
    decide(record, denials, false);
    if (onDeadline === 'end') record.end = PAST_DEADLINE;
  } else if (isYes(answer.approved)) {
    record.comment = decisions ? decide(record, unseal(decisions), Boolean(rechecked)) : reason;
    if (answer[IS_EDITED] === true) record.isEdited = true;
  } else {
    // Anything but a clear yes runs nothing.
    record.end = { kind: 'rejected', reason };
  }
  return seal(record);
}
