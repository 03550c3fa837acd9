// Beside the timeline: the messages, the selected step, or the state.

/** @import { Live, Note, Step, StoredFile, Update } from './api.js' */
import { appendInBlocks, facts, linkTo, make, span, sync, tokens } from './dom.js';

/** A reader who is this near the end is kept there as text arrives. */
const NEAR_END_PX = 60;

export class Pane {
  #told = make('div', '');
  #writing = make('div', '');
  #panels = {
    Messages: make('div', 'messages', this.#told, this.#writing),
    Step: make('div', 'details'),
    State: make('pre', 'state'),
  };
  #tabs = Object.keys(this.#panels).map((name) => make('button', { name, onclick: () => this.#open(name) }, name));
  #body = make('div', { className: 'body', tabIndex: 0 }, ...Object.values(this.#panels));
  element = make(
    'section',
    { className: 'pane', ariaLabel: 'Details' },
    make('div', 'tabs', ...this.#tabs),
    this.#body,
  );
  /** @type {Map<number, Step>} */
  #steps = new Map();
  /** @type {Note[]} */
  #notes = [];
  /** @type {Live} */
  #live = {};
  /** @type {number | undefined} */
  #selected;

  /** @param {string} run */
  constructor(run) {
    this.run = run;
  }

  /** @param {Update} update */
  take({ run, is_whole, live, state }) {
    const body = this.#body;
    const isAtEnd =
      !is_whole &&
      !this.#panels.Messages.hidden &&
      body.scrollHeight - body.scrollTop - body.clientHeight < NEAR_END_PX;
    if (is_whole) {
      this.#notes = [];
      this.#told.replaceChildren();
    }
    for (const step of run.steps) this.#steps.set(step.id, step);
    for (const note of run.notes) {
      this.#notes.push(note);
      if (note.role !== 'detail') appendInBlocks(this.#told, 'div', this.#drawNote(note));
    }
    this.#live = live;
    sync(this.#writing, this.#liveNotes(), (note) => this.#drawNote(note));
    if (this.#panels.State.dataset.text !== state)
      this.#panels.State.textContent = state === '{}' ? 'The state is empty.' : state;
    this.#panels.State.dataset.text = state;
    this.#drawStep();
    if (isAtEnd) body.scrollTop = body.scrollHeight;
  }

  /** @param {number} [step] */
  select(step) {
    this.#selected = step;
    this.#drawStep();
    this.#open(step === undefined ? 'Messages' : 'Step');
  }

  /** @param {string} name */
  #open(name) {
    for (const tab of this.#tabs) tab.ariaPressed = `${tab.name === name}`;
    for (const [own, panel] of Object.entries(this.#panels)) panel.hidden = own !== name;
    this.#body.scrollTop = 0;
  }

  /** @returns {Note[]} */
  #liveNotes() {
    return Object.entries(this.#live).flatMap(([id, { text, reasoning }]) => {
      const step = this.#steps.get(Number(id));
      const [isModel, speaker] = [step?.kind === 'model', this.#steps.get(step?.parent ?? 0)?.name];
      const base = { step: Number(id), time_ms: step?.began_ms ?? 0 };
      const notes = [
        { ...base, role: 'reasoning live', title: `${speaker} thinks`, text: reasoning },
        { ...base, role: isModel ? 'assistant live' : 'event live', title: `${isModel ? speaker : step?.name}`, text },
      ];
      return notes.filter((note) => note.text);
    });
  }

  #drawStep() {
    const step = this.#steps.get(this.#selected ?? -1);
    const notes = [...this.#notes, ...this.#liveNotes()].filter((note) => note.step === step?.id);
    const hint = this.#selected === undefined ? 'Select a step in the timeline.' : 'This run has no such step.';
    const parts = [step ?? hint, ...notes].map((part, index) => ({ part, index }));
    sync(this.#panels.Step, parts, ({ part }) => {
      if (typeof part === 'string') return make('p', 'empty', part);
      return 'kind' in part ? drawHead(part) : this.#drawNote(part);
    });
  }

  /** @param {Note} note */
  #drawNote(note) {
    const cost = [note.took_ms !== undefined && span(note.took_ms), tokens(note.usage)].filter(Boolean).join(' · ');
    const time = make('a', { href: linkTo(this.run, note.step), tabIndex: -1 }, `+${span(note.time_ms)}`);
    const head = make('div', 'head', make('b', '', note.title), cost && make('span', 'dim', cost), time);
    return make(
      'article',
      `note ${note.role}`,
      head,
      note.text && make('p', 'text', note.text),
      ...(note.files ?? []).map(drawFile),
    );
  }
}

/** @param {Step} step */
function drawHead(step) {
  const { cached, reasoning } = step.usage;
  const known = facts([
    ['Kind', step.kind],
    ['Model', step.kind === 'model' ? step.detail : ''],
    ['Status', step.stage],
    ['Began', `+${span(step.began_ms)}`],
    ['Took', step.ended_ms === null ? '' : span(step.ended_ms - step.began_ms)],
    ['Failed attempts', `${step.failed_attempts || ''}`],
    ['Tokens', tokens(step.usage)],
    ['Cached', `${cached || ''}`],
    ['Reasoning', `${reasoning || ''}`],
  ]);
  return make('div', '', make('h2', '', step.name), known);
}

/** One that the run does not hold is only named, since fetching it would tell its host. @param {StoredFile} file */
function drawFile({ url, media_type, is_image }) {
  if (!media_type) return make('p', 'text dim', url);
  const source = url.startsWith('data:') ? url : `api/file?${new URLSearchParams({ url })}`;
  if (is_image) return make('img', { loading: 'lazy', src: source, alt: `A picture (${media_type})` });
  return make('a', { href: source, download: 'attachment' }, `Download the attachment (${media_type})`);
}
