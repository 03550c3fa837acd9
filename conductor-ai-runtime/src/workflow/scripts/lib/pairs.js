// The names and values that an argument becomes in a query. `host/http/pairs.rs` does the same.

/** @import { Json, JsonObject, Style } from '../records.js' */
import { asText, isRecord } from './sealed.js';

/**
 * @param {JsonObject} object
 * @returns {[string, Json][]}
 */
function sorted(object) {
  const entries = Object.entries(object).filter(([, value]) => value !== null);
  return entries.sort(([left], [right]) => (left < right ? -1 : 1));
}

/**
 * Such a list is offered as a string, and one that a model gives anyway has been made JSON text.
 * @param {Json} value
 * @returns {Json}
 */
function listIfJson(value) {
  // Such a number may have been rounded, and the API had better refuse the text.
  const isRounded = (/** @type {Json} */ item) => Number.isInteger(item) && !Number.isSafeInteger(item);
  try {
    const parsed = typeof value === 'string' ? JSON.parse(value) : null;
    return Array.isArray(parsed) && !parsed.some(isRounded) ? parsed : value;
  } catch {
    return value;
  }
}

/**
 * As one value, such as for a path.
 * @param {Json} value
 * @param {Style} [style]
 * @returns {string}
 */
export function single(value, style) {
  if (style === 'json') return typeof value === 'string' ? JSON.stringify(value) : asText(value);
  if (style?.length !== 1) return asText(value);
  const parts = isRecord(value) ? sorted(value).flat() : [listIfJson(value)].flat();
  return parts
    .filter((part) => part !== null)
    .map((part) => asText(part))
    .join(style);
}

/**
 * @param {string} name
 * @param {Json} value
 * @param {Style} [style]
 * @returns {[string, Json][]}
 */
export function pairs(name, value, style) {
  if (value === null) return [];
  if (style === 'json' || style?.length === 1) return [[name, single(value, style)]];
  if (Array.isArray(value)) {
    if (style === 'deep') return value.flatMap((item, index) => pairs(`${name}[${index}]`, item, style));
    return value.filter((item) => item !== null).map((item) => [name, item]);
  }
  if (!style || !isRecord(value)) return [[name, value]];
  return sorted(value).flatMap(([key, entry]) =>
    style === 'deep' ? pairs(`${name}[${key}]`, entry, style) : pairs(key, entry),
  );
}
