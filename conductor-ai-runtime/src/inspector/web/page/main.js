// Shows the view that the link names.

/** @import { Settings } from './api.js' */
import { get, repeat } from './api.js';
import { complain, find, make } from './dom.js';
import { showInbox, showRuns } from './list.js';
import { showRun } from './run.js';

const MAX_COUNTED = 99;
const BETWEEN_COUNTS_MS = 10_000;

/** @type {{ key: string, leave: AbortController, select?: (step?: number) => void } | undefined} */
let shown;

/** @param {Settings} settings */
function route(settings) {
  const [path = '', query = ''] = location.hash.split('?');
  const [, view, run, step] = path.split('/');
  const key = run ? `${view}/${run}` : location.hash;
  if (shown?.key !== key) {
    const [main, leave, isInbox] = [find('main'), new AbortController(), view === 'waits'];
    shown?.leave.abort();
    shown = { key, leave };
    complain();
    find('#to-runs').ariaCurrent = isInbox ? null : 'page';
    find('#to-waits').ariaCurrent = isInbox ? 'page' : null;
    if (run) shown.select = showRun(main, run, settings, leave.signal);
    else (isInbox ? showInbox : showRuns)(main, new URLSearchParams(query), settings, leave.signal);
    if (document.activeElement === document.body) main.focus({ preventScroll: true });
    // The inbox says itself what is wrong, and counts by itself.
    if (!isInbox) void repeat(leave.signal, count, () => {}, BETWEEN_COUNTS_MS);
  }
  shown.select?.(step ? Number(step) : undefined);
}

/** @param {AbortSignal} signal */
async function count(signal) {
  const { length } = await get(`waits?limit=${MAX_COUNTED + 1}`, signal);
  find('#count').textContent = length > MAX_COUNTED ? `${MAX_COUNTED}+` : `${length || ''}`;
}

try {
  /** @type {Settings} */
  const settings = await get('settings');
  const place = [settings.place, settings.domain && `domain ${settings.domain}`].filter(Boolean).join(' · ');
  find('#place').append(
    make('span', '', place),
    settings.is_read_only ? make('span', 'badge paused', 'read-only') : '',
  );
  addEventListener('hashchange', () => route(settings));
  route(settings);
} catch (error) {
  find('main').replaceChildren();
  complain(error);
}
