// Whether a model's reply is whole. The server completes its task whatever the provider said.

/** @import { End, ModelOutput, ModelSaid } from '../records.js' */
import { OUT_OF_TOKENS } from './protocol.js';
import { lastOutput, replyText } from './reply.js';
import { unseal } from './sealed.js';

const WHOLE = /^(|STOP|STOP_SEQUENCE|END_TURN|COMPLETE|EOS|EOS_TOKEN|TOOL_CALLS?|TOOL_USE|FUNCTION_CALL)$/;
const AT_TOKEN_LIMIT = /^(LENGTH|MAX_TOKENS)$/;
const AT_END_OF_CONTEXT = /^(MODEL_CONTEXT_WINDOW_EXCEEDED|MODEL_LENGTH)$/;
const FILTERED = /FILTER|REFUSAL|SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|GUARDRAIL/;

/** A reply that is truly empty still has a few tokens, which end the message. */
const MAX_TOKENS_OF_EMPTY_REPLY = 4;

/**
 * @param {string} reason
 * @returns {End}
 */
function cutOff(reason) {
  return { kind: 'cut_off', reason };
}

/**
 * The end that a provider's word for it means. One that we do not know is no answer either.
 * @param {string} finishReason
 * @returns {End | undefined}
 */
export function endOfFinish(finishReason) {
  const word = finishReason.toUpperCase();
  if (WHOLE.test(word)) return undefined;
  if (AT_TOKEN_LIMIT.test(word)) return cutOff(OUT_OF_TOKENS);
  if (AT_END_OF_CONTEXT.test(word))
    return cutOff(`the model's context window is full (${word}); send it less`);
  if (FILTERED.test(word))
    return cutOff(`the provider's content filter or a refusal ended the reply (${word})`);
  return { kind: 'failed', reason: `the provider ended the reply with ${word}` };
}

/**
 * The end of the run, unless the reply is whole.
 * @param {ModelOutput} output
 * @param {number} maxTokens
 * @returns {End | undefined}
 */
export function endOfReply(output, maxTokens) {
  const { finishReason, result, completionTokens: tokens = 0 } = output;
  if (typeof finishReason !== 'string') return { kind: 'failed', reason: "the provider's reply was empty" };
  // The server calls any reply with a call whole, and gives arguments that it cannot parse as none.
  if (output.toolCalls?.length) return endOfFinish(tokens >= maxTokens ? 'MAX_TOKENS' : finishReason);
  if (!output.responseId) return endOfFinish(finishReason);

  // From openai, the server drops why a reply is incomplete, and all the text of a refusal.
  if (AT_TOKEN_LIMIT.test(finishReason) && tokens < maxTokens) {
    return cutOff(
      `the provider's content filter or the context window ended the reply, after ${tokens} tokens`,
    );
  }
  const isWithheld = result === '' && tokens - (output.reasoningTokens ?? 0) > MAX_TOKENS_OF_EMPTY_REPLY;
  const refusal = cutOff(
    `the reply of ${tokens} tokens has no text, which is how the server passes on a refusal`,
  );
  return endOfFinish(finishReason) ?? (isWithheld ? refusal : undefined);
}

/**
 * The text of a reply to a call that offered no tools, or else the end of the run.
 * @param {ModelSaid} said
 * @param {number} maxTokens
 * @returns {{ text: string, end?: End }}
 */
export function readAnswer(said, maxTokens) {
  const output = lastOutput(said);
  const { text, end } = said.record
    ? unseal(said.record)
    : { text: replyText(output.result), end: endOfReply(output, maxTokens) };
  return { text: end ? '' : text, end };
}
