// Shortens the conversation of the server's model. `host/model/compaction.rs` does the same for a hosted one.

/** @import { Entry } from '../records.js' */
import { wellFormed } from './admit.js';
import { CLEARED, SUMMARY_HEADING } from './protocol.js';
import { withoutImages } from './render.js';
import { asText, seal } from './sealed.js';

/**
 * @typedef {object} Weighed An entry, in characters.
 * @property {Entry['role']} role
 * @property {number} size
 * @property {number} [saving] What clearing it would save.
 * @property {boolean} [seeded]
 */

/**
 * Whether the entry at an index always stays: the instructions, and this run's prompt.
 * @param {Pick<Entry, 'role' | 'seeded'>[]} entries
 * @returns {(index: number) => boolean}
 */
function pinnedIn(entries) {
  const prompt = entries.findIndex(({ role, seeded }) => role === 'user' && !seeded);
  return (index) => index === prompt || entries[index].role === 'system';
}

/**
 * @param {Entry} entry
 * @returns {Entry}
 */
function cleared(entry) {
  if (entry.role !== 'tool') return entry;
  const result = entry.result.error === undefined ? { value: CLEARED } : { error: CLEARED };
  return seal(result).length < seal(entry.result).length ? { ...entry, result } : entry;
}

/**
 * @param {Entry} entry
 * @returns {Weighed}
 */
export function weigh(entry) {
  const size = seal(entry).length;
  return { role: entry.role, seeded: entry.seeded, size, saving: size - seal(cleared(entry)).length };
}

/**
 * @param {Weighed[]} entries
 * @param {number} limit
 * @param {number} turns The fewest that stay.
 * @returns {number}
 */
function firstRecent(entries, limit, turns) {
  let [from, size, kept] = [entries.length, 0, 0];
  for (let index = entries.length - 1; index >= 0; index--) {
    const { role, seeded } = entries[index];
    size += entries[index].size;
    // A result stays with its call.
    if (role === 'tool') continue;
    if (size > limit / 4 && (kept >= turns || seeded)) break;
    from = index;
    if (role === 'assistant') kept++;
  }
  return from;
}

/**
 * What to do, if anything is worth doing. It aims at half of the limit, so that the next time is far off.
 * @param {Weighed[]} entries
 * @param {number} threshold In characters.
 * @param {boolean} isTooLong
 * @returns {{ from: number, summarises: boolean } | null}
 */
export function decide(entries, threshold, isTooLong) {
  const total = entries.reduce((sum, { size }) => sum + size, 0);
  if (total <= threshold && !isTooLong) return null;
  const limit = Math.min(threshold, total);
  const from = firstRecent(entries, limit, isTooLong ? 1 : 2);
  const isPinned = pinnedIn(entries);
  const old = entries.slice(0, from).filter((_, index) => !isPinned(index));
  const saving = old.reduce((sum, entry) => sum + (entry.saving ?? 0), 0);
  const rest = old.reduce((sum, { size }) => sum + size, 0) - saving;
  if (total - saving > limit / 2 && rest >= limit / 8) return { from, summarises: true };
  return saving >= (isTooLong ? 1 : limit / 8) ? { from, summarises: false } : null;
}

/**
 * @param {Entry[]} entries
 * @param {number} from
 * @param {string} [summary]
 * @returns {Entry[]}
 */
export function compacted(entries, from, summary) {
  const [old, recent] = [entries.slice(0, from), entries.slice(from)];
  if (!summary) return [...old.map(cleared), ...recent];
  const isPinned = pinnedIn(entries);
  const place = old.map((_, index) => isPinned(index)).lastIndexOf(false);
  /** @type {Entry} */
  const entry = { role: 'user', text: SUMMARY_HEADING + summary, seeded: true };
  return [
    ...old.flatMap((own, index) => (isPinned(index) ? [own] : index === place ? [entry] : [])),
    ...recent,
  ];
}

/**
 * @param {Entry} entry
 * @returns {string[]}
 */
function linesOf(entry) {
  if (entry.role === 'system') return [];
  if (entry.role === 'tool') {
    const { value = null, error } = entry.result;
    return [
      error === undefined
        ? `[result of ${entry.name}]: ${asText(withoutImages(value))}`
        : `[error of ${entry.name}]: ${error}`,
    ];
  }
  const calls = (entry.tool_calls ?? []).map((call) => `[call of ${call.name}]: ${asText(call.arguments)}`);
  return entry.text ? [`[${entry.role}]: ${entry.text}`, ...calls] : calls;
}

/**
 * The old entries as one text, which loses its results, and then its middle, if it is over the limit.
 * @param {Entry[]} old
 * @param {number} limit In characters.
 * @returns {string}
 */
export function transcriptOf(old, limit) {
  const whole = old.flatMap(linesOf).join('\n\n');
  const text = whole.length <= limit ? whole : old.map(cleared).flatMap(linesOf).join('\n\n');
  if (text.length <= limit) return text;
  const half = Math.floor(limit / 2);
  return wellFormed(
    `${text.slice(0, half)}\n\n[The middle is left out.]\n\n${text.slice(text.length - half)}`,
  );
}
