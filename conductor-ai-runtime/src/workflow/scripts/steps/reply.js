// SWITCH. Makes the model's reply the record.

/** @import { Foreign, ModelSaid, Progress, Sealed, TurnContext, TurnRecord } from '../records.js' */
import { admit } from '../lib/admit.js';
import { endOfReply } from '../lib/finish.js';
import { isTooDeep } from '../lib/limits.js';
import { MAX_ARGUMENT_DEPTH } from '../lib/protocol.js';
import { lastOutput, replyCalls, replyText } from '../lib/reply.js';
import { seal, unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';

/**
 * Deeper arguments would make the whole record unreadable.
 * @param {Progress} call
 * @returns {Progress}
 */
function refuseIfTooDeep(call) {
  if (!isTooDeep(call.arguments, MAX_ARGUMENT_DEPTH)) return call;
  const error = `Invalid arguments: they are nested more than ${MAX_ARGUMENT_DEPTH} levels deep`;
  return { ...call, arguments: {}, result: { error } };
}

/**
 * The record with an error for each call that is over its share, or else with an end.
 * @param {TurnRecord} record
 * @param {number} maxBytes
 * @returns {Sealed<TurnRecord>}
 */
function withinLimit(record, maxBytes) {
  const fits = (/** @type {unknown} */ value, share = 1) => storedSize(seal(value)) <= maxBytes * share;
  if (fits(record)) return seal(record);
  const error = `Invalid arguments: the calls of one turn may take ${maxBytes} bytes. Send less at a time.`;
  const calls = record.calls.map((call) =>
    fits(call, 1 / record.calls.length) ? call : { ...call, arguments: {}, result: { error } },
  );
  if (fits({ ...record, calls })) return seal({ ...record, calls });
  const reason = `the reply is over ${maxBytes} bytes, which is all that this agent's steps can hold; lower \`max_tokens\``;
  return seal({ text: '', calls: [], end: { kind: 'cut_off', reason } });
}

/**
 * @param {{ said: Foreign<ModelSaid>, context: Sealed<TurnContext> }} inputs
 * @param {{ maxTokens: number, maxBytes: { answer: number, calls: number } }} config
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs, { maxTokens, maxBytes }) {
  const output = lastOutput(admit(inputs.said));
  const calls = replyCalls(output, unseal(inputs.context).turn).map(refuseIfTooDeep);
  const record = { text: replyText(output.result), calls, end: endOfReply(output, maxTokens) };
  return withinLimit(record, calls.length ? maxBytes.calls : maxBytes.answer);
}
