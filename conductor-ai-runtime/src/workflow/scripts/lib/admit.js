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
 * @returns {Json}
 */
function plain(value) {
  if (value === null || value === undefined) return null;
  if (typeof value === 'boolean') return value;
  if (typeof value === 'string') return wellFormed(value);
  if (Array.isArray(value)) return Array.from(value, plain);
  if (typeof value === 'object' && value[Symbol.iterator]) {
    return Object.fromEntries(Array.from(value, ([key, item]) => [wellFormed(String(key)), plain(item)]));
  }
  const digits = String(value);
  return Number.isNaN(Number(digits)) ? digits : exactNumber(digits);
}

/**
 * Copies the server's maps, lists and numbers to plain values.
 * @template T
 * @param {Foreign<T>} value
 * @returns {T}
 */
export function admit(value) {
  return /** @type {T} */ (plain(value));
}

/**
 * People, models and other workers also write a yes as text.
 * @param {unknown} value
 * @returns {boolean}
 */
export function isYes(value) {
  return String(value).trim().toLowerCase() === 'true';
}
