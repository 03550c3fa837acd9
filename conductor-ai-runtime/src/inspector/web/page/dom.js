// Makes elements, and words for times and counts. Stored text goes in only as text nodes.

/** @import { Listed, Usage } from './api.js' */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Or just its classes.
 * @param {(Node | string | false | null | undefined)[]} children
 */
export function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} selector Of an element that `index.html` has. */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Without an `error`, it clears the last one. @param {unknown} [error] */
export function complain(error = '') {
  if (find('#problem').textContent !== messageOf(error)) find('#problem').textContent = messageOf(error);
}

/** @type {WeakMap<Element, string>} */
const keys = new WeakMap();

/**
 * Gives `parent` a child for each item. One whose key is unchanged stays, with its focus and what is typed in it.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} draw
 * @param {(item: Item) => string} keyOf
 */
export function sync(parent, items, draw, keyOf = JSON.stringify) {
  const [wanted, focused] = [new Set(items.map((item) => keyOf(item))), document.activeElement];
  const kept = new Map([...parent.children].map((child) => [keys.get(child) ?? '', child]));
  for (const [key, child] of kept) if (!wanted.has(key)) child.remove();
  let next = parent.firstElementChild;
  for (const item of items) {
    const child = kept.get(keyOf(item)) ?? draw(item);
    keys.set(child, keyOf(item));
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  if (focused instanceof HTMLAnchorElement && !focused.isConnected) {
    [...parent.querySelectorAll('a')].find((link) => link.href === focused.href)?.focus();
  }
}

const BLOCK_SIZE = 40;

/**
 * Adds to a list that may be long. It is made of blocks, and the browser lays out only those that are in view.
 * @param {HTMLElement} parent @param {'ol' | 'div'} tag @param {HTMLElement} child
 */
export function appendInBlocks(parent, tag, child) {
  const last = parent.lastElementChild;
  const hasRoom = last?.classList.contains('block') && last.childElementCount < BLOCK_SIZE;
  const block = last && hasRoom ? last : parent.appendChild(make(tag, 'block'));
  block.append(child);
  if (block.childElementCount === BLOCK_SIZE) block.classList.add('full');
}

/** @param {string} run @param {number} [step] */
export const linkTo = (run, step) => `#/runs/${encodeURIComponent(run)}${step === undefined ? '' : `/${step}`}`;

/** @param {Listed} run */
export function badge(run) {
  const word = run.outcome ?? (run.status === 'ended' ? 'answered' : run.status);
  return make('span', `badge ${run.outcome ? 'failed' : word}`, word.replace('_', ' '));
}

/** @param {number} ms */
export function span(ms) {
  const minutes = Math.floor(ms / 60_000);
  if (ms < 1000) return `${Math.max(Math.round(ms), 0)} ms`;
  if (minutes < 1) return `${(ms / 1000).toFixed(1)} s`;
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.floor(minutes / 1440)} days`;
}

const [times, numbers] = [
  new Intl.DateTimeFormat([], { dateStyle: 'medium', timeStyle: 'medium' }),
  new Intl.NumberFormat(),
];

/** @param {string | number} time */
export const clock = (time) => times.format(new Date(time));

/** Empty if there are none. @param {Usage} [usage] */
export const tokens = (usage) =>
  usage && usage.input + usage.output > 0
    ? `${numbers.format(usage.input)} in, ${numbers.format(usage.output)} out`
    : '';

/** Those without a value are left out. @param {[string, string | null | undefined][]} pairs */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return make(
    'dl',
    'facts',
    ...known.map(([name, value]) => make('div', '', make('dt', '', name), make('dd', '', value))),
  );
}
