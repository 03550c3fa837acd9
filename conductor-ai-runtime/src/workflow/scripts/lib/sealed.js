// Sealed text is JSON without a dollar sign, in which numbers that a float would change are tagged.

/** @import { Json, JsonObject, Sealed } from '../records.js' */
import { NUMBER_TAG } from './protocol.js';

/**
 * @template T
 * @param {T} value
 * @returns {Sealed<T>}
 */
export function seal(value) {
  return /** @type {Sealed<T>} */ (JSON.stringify(value).replaceAll('$', '\\u0024'));
}

/**
 * @template T
 * @param {Sealed<T>} text
 * @returns {T}
 */
export function unseal(text) {
  return JSON.parse(text);
}

/**
 * @param {unknown} value
 * @returns {value is JsonObject}
 */
export function isObject(value) {
  return value !== null && typeof value === 'object' && !Array.isArray(value);
}

/**
 * The digits of a tagged number.
 * @param {unknown} value
 * @returns {string | undefined}
 */
export function taggedDigits(value) {
  const digits = isObject(value) && Object.keys(value).length === 1 && value[NUMBER_TAG];
  return typeof digits === 'string' && /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(digits) ? digits : undefined;
}

/**
 * Whether it is an object, and not a tagged number.
 * @param {unknown} value
 * @returns {value is JsonObject}
 */
export function isRecord(value) {
  return isObject(value) && !taggedDigits(value);
}

/**
 * A number, which is tagged if it is an integer that a float would round.
 * @param {string} digits
 * @returns {Json}
 */
export function exactNumber(digits) {
  const isRounded = /^-?\d+$/.test(digits) && !Number.isSafeInteger(Number(digits));
  return isRounded ? { [NUMBER_TAG]: digits } : Number(digits);
}

/**
 * A string as it is, and anything else as JSON, without tags.
 * @param {unknown} value
 * @returns {string}
 */
export function asText(value) {
  if (typeof value === 'string') return value;
  return JSON.stringify(value).replace(/\{"conductor-ai:number":"([-+.\de]+)"\}/gi, '$1');
}

/**
 * @template T, U
 * @param {{ [key: string]: T }} object
 * @param {(value: T) => U} change
 * @returns {{ [key: string]: U }}
 */
export function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}
