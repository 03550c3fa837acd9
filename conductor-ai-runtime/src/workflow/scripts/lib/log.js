// The conversation as we wrote it, in sealed parts.

/** @import { Entry, Returned, Sealed, StartRecord } from '../records.js' */
import { unseal } from './sealed.js';

/**
 * The seeded messages and the prompt.
 * @param {StartRecord} record
 * @returns {Entry[]}
 */
export function openingOf({ history, text, media }) {
  return [...history.map((entry) => ({ ...entry, seeded: true })), { role: 'user', text, media }];
}

/**
 * The results of this run's calls.
 * @param {Iterable<Sealed<Entry[]>>} log
 * @returns {Returned[]}
 */
export function resultsIn(log) {
  const entries = Array.from(log).flatMap((part) => unseal(part));
  return entries.flatMap((entry) => (entry.role === 'tool' && !entry.seeded ? [entry] : []));
}
