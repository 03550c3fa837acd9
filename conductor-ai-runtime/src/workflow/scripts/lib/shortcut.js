// Chooses the case for a reply that needs none of the turn's other steps: a lone call to a
// tool that has a step standing ready, or an answer.

/** @import { ModelOutput } from '../records.js' */
import { MAX_ARGUMENT_DEPTH, MAX_SHORTCUT_BYTES } from './protocol.js';
import { storedSize } from './size.js';

/**
 * @typedef {object} Config
 * @property {[tool: string, step: string][]} ready
 * @property {string} answer The case for an answer.
 * @property {string} full The case that takes no shortcut.
 * @property {number} maxTokens
 */

/**
 * Later steps read the reply unsealed. So it must have nothing for the server to fill in, and
 * nothing that sealing would mend. The size of any other is infinite.
 * @param {any} value
 * @param {number} levels
 * @returns {number}
 */
function plainSize(value, levels) {
  if (typeof value === 'string') return /[$][{]|\p{Surrogate}/u.test(value) ? Infinity : storedSize(value);
  if (!value?.[Symbol.iterator]) return 8;
  return levels > 0
    ? Array.from(value).reduce((sum, item) => sum + plainSize(item, levels - 1), 0)
    : Infinity;
}

/**
 * @param {ModelOutput} output
 * @param {Config} config
 * @returns {string}
 */
export function shortcut(output, { ready, answer, full, maxTokens }) {
  const { finishReason, result, completionTokens } = output;
  const isWhole = /^(STOP|TOOL_CALLS)$/.test(String(finishReason)) && (completionTokens ?? 0) < maxTokens;
  if (!isWhole || plainSize(output, MAX_ARGUMENT_DEPTH) > MAX_SHORTCUT_BYTES) return full;

  const [call, ...others] = output.toolCalls ?? [];
  if (!call) return result ? answer : full;
  if (others.length || !call.taskReferenceName) return full;
  return ready.find(([tool]) => tool === call.name)?.[1] ?? full;
}
