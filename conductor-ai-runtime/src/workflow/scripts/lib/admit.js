// Takes in values from outside. Only a SWITCH may do that, since it alone sees text as it is.

/** @import { Foreign, Json } from '../records.js' */
import { exactNumber } from './sealed.js';

/**
 * Replaces halves of surrogate pairs, which Rust could not read.
 * @param {string} text
 * @returns {string}
 */
export function wellFormed(text) {
  return text.replace(/\p{Surrogate}/gu, '\ufffd');
}

/**
 * @param {any} value
 * @param {string} [omitted]
 * @returns {Json}
 */
function plain(value, omitted) {
  if (value === null || value === undefined) return null;
  if (typeof value === 'boolean') return value;
  if (typeof value === 'string') return wellFormed(value);
  if (Array.isArray(value)) return Array.from(value, (item) => plain(item));
  if (typeof value === 'object' && value[Symbol.iterator]) {
    const kept = Array.from(value).filter(([key]) => key !== omitted);
    return Object.fromEntries(kept.map(([key, item]) => [wellFormed(String(key)), plain(item, omitted)]));
  }
  const digits = String(value);
  return Number.isNaN(Number(digits)) ? digits : exactNumber(digits);
}

/**
 * Copies the server's maps, lists and numbers to plain values.
 * @template T
 * @param {Foreign<T>} value
 * @param {string} [omitted] The key of entries that are too large to be worth reading.
 * @returns {T}
 */
export function admit(value, omitted) {
  return /** @type {T} */ (plain(value, omitted));
}

/**
 * People, models and other workers also write a yes as text.
 * @param {unknown} value
 * @returns {boolean}
 */
export function isYes(value) {
  return String(value).trim().toLowerCase() === 'true';
}
