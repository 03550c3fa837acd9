/** @import { ToolResult } from '../records.js' */
import { MAX_RESULT_BYTES, MAX_RESULT_DEPTH } from './protocol.js';
import { asText, isRecord } from './sealed.js';
import { byteLength } from './size.js';

/**
 * @param {unknown} value
 * @param {number} levels
 * @returns {boolean}
 */
export function isTooDeep(value, levels) {
  if (!Array.isArray(value) && !isRecord(value)) return false;
  return Object.values(value).some((item) => levels === 0 || isTooDeep(item, levels - 1));
}

/**
 * The result, or an error for the model if it is over a limit.
 * @param {ToolResult} result
 * @returns {ToolResult}
 */
export function withinLimits(result) {
  if (isTooDeep(result.value, MAX_RESULT_DEPTH)) {
    return { error: `The result is nested more than ${MAX_RESULT_DEPTH} levels deep.` };
  }
  const content = result.value ?? result.error ?? null;
  const json = typeof content === 'string' ? JSON.stringify(content) : asText(content);
  // Counting is slow, and no unit of a string takes more than three bytes.
  const bytes = json.length * 3 <= MAX_RESULT_BYTES ? 0 : byteLength(json);
  if (bytes <= MAX_RESULT_BYTES) return result;
  return {
    error: `The result is ${bytes} bytes, and the limit is ${MAX_RESULT_BYTES}. Ask for less at a time.`,
  };
}
