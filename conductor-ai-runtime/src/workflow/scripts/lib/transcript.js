// What a team's members have said. It is kept in sealed parts, so that each turn stores only its own.

/** @import { Choice, Heard, Sealed } from '../records.js' */
import { unseal } from './sealed.js';

/** @typedef {Iterable<Sealed<string>>} Transcript */

/**
 * @param {Transcript} parts
 * @param {string[]} more
 * @returns {string}
 */
export function joined(parts, more = []) {
  return [...Array.from(parts, (part) => unseal(part)), ...more].join('\n\n');
}

/**
 * @param {Choice} choice
 * @returns {string[]}
 */
export function linesOfChoice({ note }) {
  return note ? [note] : [];
}

/**
 * @param {Heard} heard
 * @returns {string}
 */
export function lineOfTurn({ speaker, text, transfer }) {
  if (!transfer) return `[${speaker}]: ${text}`;
  return `[${speaker} -> ${transfer.to}]${transfer.message && `: ${transfer.message}`}`;
}
