// Turns unsealed values into what a task of the server may be given.

import { isRecord, mapValues, taggedDigits } from './sealed.js';

export const SECRET_REFERENCE = '${workflow.secrets.';

/**
 * The server makes one pass over a task's input for secrets. That removes the reference to a secret
 * that does not exist, which this puts inside each phrase, and so leaves the text as it was.
 * @param {string} text
 * @returns {string}
 */
export function guard(text) {
  return text.split(SECRET_REFERENCE).join(`\${workflow.${SECRET_REFERENCE}CONDUCTOR_AI_NOTHING}secrets.`);
}

/**
 * A fork expands its tasks' inputs once more than other steps do.
 * @param {string} text
 * @returns {string}
 */
export function guardForFork(text) {
  return guard(text).split('${').join('$${');
}

/**
 * Gives tagged numbers their values, and applies `protect` to each string.
 * @param {unknown} value
 * @param {(text: string) => string} protect
 * @returns {unknown}
 */
export function expose(value, protect = guard) {
  if (typeof value === 'string') return protect(value);
  if (Array.isArray(value)) return value.map((item) => expose(item, protect));
  if (isRecord(value)) return mapValues(value, (item) => expose(item, protect));
  const digits = taggedDigits(value);
  if (!digits) return value;
  if (!/^-?\d+$/.test(digits)) return Number(digits);
  // A script can return no integer past 64 bits.
  return BigInt.asIntN(64, BigInt(digits)) === BigInt(digits) ? BigInt(digits) : digits;
}
