// Which tools a search has found. They are read from the conversation, so a fork or a later run of it has them too.

/** @import { Entry } from '../records.js' */
import { SEARCH_TOOL } from './protocol.js';
import { isRecord } from './sealed.js';

const MAX_LOADED = 25;

/**
 * @param {Entry} entry
 * @returns {string[]} The best last, since the first are the first to go.
 */
function foundIn(entry) {
  const value = entry.role === 'tool' && entry.name === SEARCH_TOOL ? entry.result.value : null;
  const tools = isRecord(value) && Array.isArray(value.tools) ? value.tools : [];
  return tools.map((tool) => String(isRecord(tool) && tool.name)).reverse();
}

/**
 * @param {string[] | undefined} loaded
 * @param {Entry[]} news
 * @returns {string[] | undefined} Each name where it was last found.
 */
export function loadedAfter(loaded, news) {
  const names = [...(loaded ?? []), ...news.flatMap(foundIn)];
  const latest = names.filter((name, index) => names.lastIndexOf(name) === index);
  return latest.length ? latest.slice(-MAX_LOADED) : undefined;
}
