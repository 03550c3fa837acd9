// A wait, with the controls that answer it.

/** @import { Call, Settings, Wait } from './api.js' */
import { act } from './api.js';
import { linkTo, make, messageOf } from './dom.js';

/** @param {Wait} wait @param {Settings} settings @param {boolean} hasLink */
export function drawWait(wait, { is_read_only }, hasLink) {
  const calls = wait.calls.map((call) => drawCall(call, is_read_only));
  const problem = make('p', { className: 'problem', role: 'alert' });
  const link = hasLink && make('a', { href: linkTo(wait.execution_id) }, `Run ${wait.execution_id.slice(0, 8)}`);
  const card = make(
    'fieldset',
    'request',
    make('legend', '', make('span', '', make('strong', '', wait.agent), ` ${wait.wish}`), link),
    wait.text && make('p', 'text', wait.text),
    ...calls.map(({ element }) => element),
  );
  /** @param {string} label @param {string} className @param {() => object} answer */
  const button = (label, className, answer) => {
    const send = async (/** @type {MouseEvent} */ { detail: clicks }) => {
      // The second half of a double click may land on the next wait, which nobody has read.
      if (clicks > 1) return;
      [card.disabled, problem.textContent] = [true, ''];
      try {
        await act(wait.execution_id, { action: 'answer', wait: wait.id, answer: answer() });
      } catch (error) {
        [card.disabled, problem.textContent] = [false, messageOf(error)];
      }
    };
    return make('button', { className, onclick: send }, label);
  };
  if (!is_read_only) card.append(make('div', 'controls', ...controlsOf(wait, calls, button, card)), problem);
  return card;
}

/**
 * @param {Wait} wait
 * @param {ReturnType<typeof drawCall>[]} calls
 * @param {(label: string, className: string, answer: () => object) => HTMLElement} button
 * @param {HTMLElement} card
 */
function controlsOf({ kind, choices }, calls, button, card) {
  if (kind === 'selection') return choices.map((name) => button(name, 'primary', () => ({ text: name })));
  const hint =
    { approval: 'Comment, or the reason to reject', review: 'Replacement, comment or reason' }[kind] ?? 'Answer';
  const [input, isJson] = [
    make('textarea', { placeholder: hint, ariaLabel: hint, rows: 1 }),
    make('input', { type: 'checkbox' }),
  ];
  const endsRun = kind === 'approval' || kind === 'review';
  const reject = button(endsRun ? 'Reject and end the run' : 'No', 'reject', () => ({ reject: input.value }));
  const response = () => {
    if (!input.value.trim()) throw new Error('Write something first.');
    return isJson.checked ? { json: input.value } : { text: input.value };
  };
  if (kind === 'approval') {
    const exceptions = () => calls.flatMap((call) => call.exception());
    const approve = button('Approve', 'primary approve', () => {
      if (exceptions().length === 0) return { approve: input.value };
      if (input.value.trim()) throw new Error('A comment goes only with the approval of all calls. Clear it first.');
      return { decide: exceptions() };
    });
    card.addEventListener(
      'change',
      () => (approve.textContent = exceptions().length > 0 ? 'Send decisions' : 'Approve'),
    );
    return [input, approve, reject];
  }
  const approve = button(endsRun ? 'Approve' : 'Yes', endsRun ? 'primary approve' : 'approve', () => ({
    approve: input.value,
  }));
  if (kind === 'review') return [input, approve, button('Replace', 'respond', response), reject];
  const respond = [input, make('label', '', isJson, 'JSON'), button('Send', 'primary respond', response)];
  return kind === 'message' ? respond : [...respond, approve, reject];
}

/** @param {Call} call @param {boolean} isReadOnly */
function drawCall(call, isReadOnly) {
  const options = ['approve', 'deny', 'change'].map((word) => make('option', { value: word }, word));
  const verdict = make('select', { ariaLabel: `Decision on ${call.name}`, hidden: isReadOnly }, ...options);
  const shown = make('pre', '', call.arguments);
  const changed = make('textarea', {
    className: 'arguments',
    value: call.arguments,
    ariaLabel: 'New arguments',
    hidden: true,
  });
  const reason = make('input', {
    className: 'reason',
    placeholder: 'Why, for the model',
    ariaLabel: 'Why',
    hidden: true,
  });
  verdict.addEventListener('change', () => {
    [shown.hidden, changed.hidden, reason.hidden] = [
      verdict.value === 'change',
      verdict.value !== 'change',
      verdict.value !== 'deny',
    ];
  });
  const head = make('div', 'head', make('strong', '', call.name), make('span', 'dim', call.reason), verdict);
  return {
    element: make('div', 'call', head, shown, changed, reason),
    exception: () =>
      verdict.value === 'approve'
        ? []
        : [[call.id, verdict.value === 'deny' ? { deny: reason.value } : { change: changed.value }]],
  };
}
