// SWITCH. Makes the model's reply the record.

/** @import { Foreign, ModelSaid, Progress, Sealed, TurnContext, TurnRecord } from '../records.js' */
import { admit } from '../lib/admit.js';
import { endOfReply } from '../lib/finish.js';
import { isTooDeep } from '../lib/limits.js';
import { MAX_ARGUMENT_DEPTH } from '../lib/protocol.js';
import { lastOutput, replyCalls, replyText } from '../lib/reply.js';
import { seal, unseal } from '../lib/sealed.js';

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
 * @param {{ said: Foreign<ModelSaid>, context: Sealed<TurnContext> }} inputs
 * @param {{ maxTokens: number }} config
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs, { maxTokens }) {
  const output = lastOutput(admit(inputs.said));
  const calls = replyCalls(output, unseal(inputs.context).turn).map(refuseIfTooDeep);
  /** @type {TurnRecord} */
  const record = { text: replyText(output.result), calls, end: endOfReply(output, maxTokens) };
  return seal(record);
}
