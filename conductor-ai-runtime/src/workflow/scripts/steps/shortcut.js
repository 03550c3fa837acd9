// SWITCH. Chooses the case for a reply that needs none of the turn's other steps: a lone call to a
// tool that has a step standing ready, or an answer.

/** @import { ModelOutput } from '../records.js' */
import { MAX_ARGUMENT_DEPTH } from '../lib/protocol.js';

/**
 * @typedef {object} Config
 * @property {[tool: string, step: string][]} ready
 * @property {string} answer The case for an answer.
 * @property {string} full The case that takes no shortcut.
 * @property {number} maxTokens
 */

/**
 * Later steps read the reply unsealed. So it must have nothing for the server to fill in, and
 * nothing that sealing would mend.
 * @param {any} value
 * @param {number} levels
 * @returns {boolean}
 */
function isPlain(value, levels) {
  if (typeof value === 'string') return !/[$][{]|\p{Surrogate}/u.test(value);
  if (!value?.[Symbol.iterator]) return true;
  return levels > 0 && Array.from(value).every((item) => isPlain(item, levels - 1));
}

/**
 * @param {{ output: ModelOutput }} inputs
 * @param {Config} config
 * @returns {string}
 */
export function run({ output }, { ready, answer, full, maxTokens }) {
  const { finishReason, result, completionTokens } = output;
  const isWhole = /^(STOP|TOOL_CALLS)$/.test(String(finishReason)) && (completionTokens ?? 0) < maxTokens;
  if (!isWhole || !isPlain(output, MAX_ARGUMENT_DEPTH)) return full;

  const [call, ...others] = output.toolCalls ?? [];
  if (!call) return result ? answer : full;
  if (others.length || !call.taskReferenceName) return full;
  return ready.find(([tool]) => tool === call.name)?.[1] ?? full;
}
