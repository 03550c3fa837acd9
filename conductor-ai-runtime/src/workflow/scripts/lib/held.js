// A large result is held by the task that made it. Records and entries only say where it is.

/** @import { Entry, HeldResults } from '../records.js' */
import { HELD } from './protocol.js';
import { unseal } from './sealed.js';

/**
 * With two names that no task has, a path that begins with this always gives a list.
 * @param {string[]} references In a loop, the server adds the turn to each name.
 * @returns {string}
 */
export function selectTasks(references) {
  return `['${['-', '--', ...references.map((reference) => reference.split('__')[0])].join("','")}']`;
}

/**
 * The path of the results that these tasks hold.
 * @param {string[]} references
 * @returns {string}
 */
export function selectHeld(references) {
  return `${selectTasks(references)}.output.${HELD}[*]`;
}

/**
 * @param {Entry[]} entries
 * @param {(HeldResults | null | undefined)[]} sources
 * @returns {Entry[]}
 */
export function withHeld(entries, sources) {
  const parts = sources.flatMap((source) => Array.from(source ?? [], (part) => unseal(part)));
  const held = Object.assign({}, ...parts);
  return entries.map((entry) =>
    entry.role === 'tool' && entry.at ? { ...entry, result: held[entry.at], at: undefined } : entry,
  );
}
