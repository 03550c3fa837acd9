// One run: where it stands, what can be done to it, its timeline and its messages.

/** @import { Run, Settings, Update } from './api.js' */
import { act, repeat, watch } from './api.js';
import { badge, clock, complain, facts, make, messageOf, span, sync, tokens } from './dom.js';
import { Pane } from './pane.js';
import { Timeline } from './timeline.js';
import { drawWait } from './waits.js';

const BETWEEN_TICKS_MS = 1000;

/**
 * Gives the function that selects a step.
 * @param {HTMLElement} main @param {string} id @param {Settings} settings @param {AbortSignal} signal
 */
export function showRun(main, id, settings, signal) {
  const [title, actions, summary, waits] = [
    make('div', 'title'),
    make('div', 'actions'),
    make('div', 'summary'),
    make('div', 'waits'),
  ];
  const [timeline, pane] = [new Timeline(id), new Pane(id)];
  const top = make('div', 'top', make('div', 'head', title, actions), summary, waits);
  const view = make('div', 'one', top, timeline.element, pane.element);
  /** @type {number | undefined} */
  let selected;
  const select = (/** @type {number | undefined} */ step) => {
    selected = step;
    timeline.select(step);
    pane.select(step);
  };
  const take = (/** @type {Update} */ update) => {
    const { steps: _steps, notes: _notes, ...standing } = update.run;
    complain();
    document.title = `${standing.agent} · conductor-ai`;
    sync(title, [standing], () => make('h1', '', standing.agent, badge(standing)));
    sync(summary, [standing], () => drawSummary(update.run));
    sync(actions, settings.is_read_only ? [] : actionsOn(standing), (action) => drawAction(id, action));
    sync(
      waits,
      update.requests,
      (wait) => drawWait(wait, settings, false),
      (wait) => wait.id,
    );
    timeline.take(update);
    pane.take(update);
    if (!view.isConnected) {
      main.replaceChildren(view);
      select(selected);
    }
  };
  const fail = (/** @type {unknown} */ error) => {
    if (!view.isConnected) main.replaceChildren(make('p', 'empty', make('a', { href: '#/runs' }, 'Back to all runs')));
    complain(error);
  };
  main.replaceChildren(make('p', { className: 'empty', role: 'status' }, 'Loading…'));
  void repeat(signal, (until) => watch(id, until, take), fail);
  const ticks = setInterval(() => timeline.tick(), BETWEEN_TICKS_MS);
  signal.addEventListener('abort', () => clearInterval(ticks));
  return select;
}

/** @param {Run} run */
function drawSummary(run) {
  /** @type {[string, string][]} */
  const usage = Object.entries(run.usage_by_model).map(([model, used]) => [`Tokens of ${model}`, tokens(used)]);
  const known = facts([
    ['Run', run.execution_id],
    ['Version', `${run.agent_version}`],
    ['Started', clock(run.started)],
    ['Took', run.ended && span(Date.parse(run.ended) - Date.parse(run.started))],
    ...usage,
    ['Session', run.session_id],
    ['Conversation', run.conversation],
    ['Domain', run.domain],
  ]);
  return make('div', '', known, run.reason && make('p', 'failure', run.reason));
}

/** @param {{ status: string, can_retry: boolean }} run */
function actionsOn({ status, can_retry }) {
  if (status === 'ended') return can_retry ? ['retry'] : [];
  return ['signal', status === 'paused' ? 'resume' : 'pause', 'cancel'];
}

/** @param {string} id @param {string} action */
function drawAction(id, action) {
  const button = make(
    'button',
    action === 'retry' ? 'retry primary' : action,
    action.replace(/^./, (first) => first.toUpperCase()),
  );
  button.addEventListener('click', () => {
    if (action === 'signal') ask('Tell the model something', 'Send', (text) => act(id, { action, text }));
    else if (action === 'cancel')
      ask('Why is it cancelled?', 'Cancel the run', (reason) => act(id, { action, reason }));
    else act(id, { action }).catch(complain);
  });
  return button;
}

/** It stays open until its text has been taken. @param {string} question @param {string} verb @param {(text: string) => Promise<void>} send */
function ask(question, verb, send) {
  const [input, problem] = [make('input', { autofocus: true }), make('p', { className: 'problem', role: 'alert' })];
  const [submit, back] = [make('button', 'primary', verb), make('button', { onclick: () => dialog.close() }, 'Back')];
  back.type = 'button';
  const form = make('form', '', make('label', '', question, input), problem, make('div', 'controls', submit, back));
  const dialog = make('dialog', { ariaLabel: question, onclose: () => dialog.remove() }, form);
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    submit.disabled = true;
    send(input.value).then(
      () => dialog.close(),
      (error) => ([submit.disabled, problem.textContent] = [false, messageOf(error)]),
    );
  });
  document.querySelector('main')?.appendChild(dialog).showModal();
}
