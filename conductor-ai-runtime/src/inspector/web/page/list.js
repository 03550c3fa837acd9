// The list of runs, and the inbox. Both keep themselves up to date.

/** @import { Listed, Settings, Wait } from './api.js' */
import { get, repeat } from './api.js';
import { badge, clock, complain, find, linkTo, make, span, sync } from './dom.js';
import { drawWait } from './waits.js';

const PAGE_SIZE = 50;

/** @param {HTMLElement} main @param {URLSearchParams} query @param {Settings} settings @param {AbortSignal} signal */
export function showRuns(main, query, settings, signal) {
  const fields = [
    field('Agent', 'agent', query),
    choice('Status', 'status', query, settings.statuses),
    choice('Outcome', 'outcome', query, settings.outcomes),
    field('Session', 'session', query),
    !settings.domain && field('Domain', 'domain', query),
    field('Since', 'since', query, '2h, or a date'),
    field('Before', 'before', query, '7d, or a date'),
  ];
  const rows = make('tbody', '');
  const heads = ['Status', 'Agent', 'Prompt', 'Started', 'Took', 'Run'].map((head) =>
    make('th', head.toLowerCase(), head),
  );
  const table = make('table', 'runs', make('thead', '', make('tr', '', ...heads)), rows);
  const nothing =
    query.size > 0 ? 'No run matches these filters.' : 'There are no runs yet. Each appears here as it starts.';
  showList(main, { title: 'Runs', path: 'runs', query, fields, list: table, nothing }, signal, (runs) =>
    sync(rows, runs, drawRun),
  );
}

/** @param {HTMLElement} main @param {URLSearchParams} query @param {Settings} settings @param {AbortSignal} signal */
export function showInbox(main, query, settings, signal) {
  const [list, fields] = [make('div', 'waits'), [field('Agent', 'agent', query), field('Session', 'session', query)]];
  const view = { title: 'Inbox', path: 'waits', query, fields, list, nothing: 'Nothing is waiting.' };
  showList(main, view, signal, (/** @type {Wait[]} */ waits, hasMore) => {
    sync(
      list,
      waits,
      (wait) => drawWait(wait, settings, true),
      (wait) => wait.id,
    );
    if (query.size === 0) find('#count').textContent = `${waits.length || ''}${hasMore ? '+' : ''}`;
  });
}

/**
 * @param {HTMLElement} main
 * @param {{ title: string, path: string, query: URLSearchParams, fields: (HTMLElement | false)[], list: HTMLElement, nothing: string }} view
 * @param {AbortSignal} signal
 * @param {(items: any[], hasMore: boolean) => void} draw
 */
function showList(main, { title, path, query, fields, list, nothing }, signal, draw) {
  const [empty, more] = [
    make('p', { className: 'empty', role: 'status' }, 'Loading…'),
    make('button', 'more', 'Show more'),
  ];
  const form = make('form', { className: 'filters', role: 'search' }, ...fields, make('button', '', 'Filter'));
  const focused = document.activeElement?.getAttribute('name');
  let limit = PAGE_SIZE;
  const load = async (/** @type {AbortSignal} */ until) => {
    const asked = limit;
    const items = await get(`${path}?${new URLSearchParams([...query, ['limit', `${asked + 1}`]])}`, until);
    if (asked !== limit) return;
    complain();
    [list.hidden, empty.hidden, more.hidden] = [items.length === 0, items.length > 0, items.length <= limit];
    empty.textContent = nothing;
    draw(items.slice(0, limit), !more.hidden);
  };
  const fail = (/** @type {unknown} */ error) => {
    empty.hidden = true;
    complain(error);
  };
  form.addEventListener('change', ({ target }) => target instanceof HTMLSelectElement && form.requestSubmit());
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const given = [...new FormData(form)].filter(([, value]) => value).map(([name, value]) => [name, `${value}`]);
    location.hash = `#/${path}?${new URLSearchParams(given)}`;
  });
  more.addEventListener('click', () => {
    limit += PAGE_SIZE;
    load(signal).catch((error) => signal.aborted || fail(error));
  });
  list.hidden = more.hidden = true;
  document.title = `${title} · conductor-ai`;
  main.replaceChildren(make('div', 'list', make('h1', '', title), form, empty, list, more));
  /** @type {HTMLElement?} */ (form.elements.namedItem(focused ?? ''))?.focus();
  void repeat(signal, load, fail);
}

/** @param {string} label @param {string} name @param {URLSearchParams} query */
function field(label, name, query, placeholder = '') {
  return make(
    'label',
    '',
    label,
    make('input', { name, placeholder, value: query.get(name) ?? '', autocomplete: 'off' }),
  );
}

/** @param {string} label @param {string} name @param {URLSearchParams} query @param {string[]} words */
function choice(label, name, query, words) {
  const option = (/** @type {string} */ value) =>
    make('option', { value, selected: value === query.get(name) }, value.replace('_', ' ') || 'any');
  return make('label', '', label, make('select', { name }, ...['', ...words].map(option)));
}

/** @param {Listed & { prompt: string }} run */
function drawRun(run) {
  return make(
    'tr',
    '',
    make('td', 'status', badge(run)),
    make('td', 'agent', make('a', { href: linkTo(run.execution_id) }, run.agent)),
    make('td', 'prompt', run.prompt),
    make('td', 'started', clock(run.started)),
    make('td', 'took', run.ended && span(Date.parse(run.ended) - Date.parse(run.started))),
    make('td', 'run', run.execution_id.slice(0, 8)),
  );
}
