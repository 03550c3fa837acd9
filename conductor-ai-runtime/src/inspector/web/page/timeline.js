// A row with a bar for each step, below the agent that it is part of.

/** @import { Axis, Step, Update } from './api.js' */
import { appendInBlocks, linkTo, make, span } from './dom.js';

/** @type {Record<string, number>} How many rows each key moves by. */
const MOVES = { ArrowDown: 1, ArrowUp: -1, j: 1, k: -1, PageDown: 15, PageUp: -15, End: Infinity, Home: -Infinity };

export class Timeline {
  element = make('section', { className: 'timeline', ariaLabel: 'Timeline' });
  /** @type {Map<number, { step: Step, item: HTMLElement, link: HTMLAnchorElement, depth: number }>} */
  #rows = new Map();
  /** @type {number | undefined} */
  #selected;
  #started = 0;
  #scale = 0;
  /** @type {Axis} */
  #axis = { time: 0, place: 0, room: null };

  /** @param {string} run */
  constructor(run) {
    this.run = run;
    this.element.addEventListener('keydown', (event) => this.#move(event));
  }

  /** @param {Update} update */
  take({ run, is_whole, axis }) {
    [this.#started, this.#axis] = [Date.parse(run.started), axis];
    const known = new Set(run.steps.map((step) => step.id));
    for (const [id, row] of is_whole ? this.#rows : []) {
      if (!known.has(id) && this.#rows.delete(id)) row.item.remove();
    }
    for (const step of run.steps) this.#draw(step);
    this.tick();
    this.#mark(this.#selected, true);
  }

  /** Lets the open steps grow. */
  tick() {
    const [{ time, place, room }, now] = [this.#axis, Date.now() - this.#started];
    const end = place + Math.min(Math.max(now - time, 0), room ?? Infinity);
    // A new scale moves every bar, so an open run gets room to grow.
    const scale = this.#rows.get(0)?.step.bar[1] ?? (end <= this.#scale ? this.#scale : end * 1.15);
    if (scale !== this.#scale) this.element.style.setProperty('--scale', `${Math.max(scale, 1)}`);
    this.#scale = scale;
    for (const { step, link } of this.#rows.values()) {
      if (step.ended_ms !== null) continue;
      link.style.setProperty('--to', `${end}`);
      link.querySelector('.took')?.replaceChildren(span(now - step.began_ms));
    }
  }

  /** @param {number} [step] */
  select(step) {
    this.#mark(this.#selected, false);
    this.#mark(step, true);
    this.#selected = step;
    this.#rows.get(step ?? -1)?.link.scrollIntoView({ block: 'nearest' });
  }

  /** Tab stops at one row alone, and the arrows reach the others. @param {number | undefined} step @param {boolean} isOn */
  #mark(step, isOn) {
    const link = (this.#rows.get(step ?? 0) ?? this.#rows.get(0))?.link;
    if (link) [link.tabIndex, link.ariaCurrent] = [isOn ? 0 : -1, isOn && this.#rows.has(step ?? -1) ? 'step' : null];
  }

  /** @param {Step} step */
  #draw(step) {
    const row = this.#rows.get(step.id) ?? this.#add(step);
    const trouble = step.stage === 'failed' || step.stage === 'interrupted' ? step.stage : '';
    const attempts = step.failed_attempts > 0 && !trouble ? `attempt ${step.failed_attempts + 1}` : '';
    const name = make(
      'span',
      'name',
      make('b', '', step.name),
      (trouble || attempts) && make('em', '', trouble || attempts),
      step.detail,
    );
    const took = make('span', 'took', step.ended_ms !== null && span(step.ended_ms - step.began_ms));
    row.step = step;
    row.link.className = `step ${step.kind} ${step.stage}`;
    row.link.style.cssText = `--depth: ${row.depth}; --from: ${step.bar[0]}; --to: ${step.bar[1] ?? step.bar[0]}`;
    row.link.replaceChildren(name, make('span', 'track'), took);
  }

  /** @param {Step} step */
  #add(step) {
    const [above, link] = [
      this.#rows.get(step.parent ?? -1),
      make('a', { href: linkTo(this.run, step.id), tabIndex: -1 }),
    ];
    const row = { step, link, item: make('li', '', link), depth: above ? above.depth + 1 : 0 };
    appendInBlocks(above?.item ?? this.element, 'ol', row.item);
    this.#rows.set(step.id, row);
    return row;
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const [by, links] = [MOVES[event.key], [...this.element.querySelectorAll('a')]];
    if (by === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    const link = links[Math.min(Math.max(links.findIndex((own) => own === event.target) + by, 0), links.length - 1)];
    event.preventDefault();
    link?.focus({ preventScroll: true });
    // Going back should leave the run, and not retrace each row.
    if (link) location.replace(link.href);
  }
}
