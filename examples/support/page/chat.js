// The chat's page. All text from the model, a tool or the customer goes in as text nodes.

/** @typedef {{ id: string, name: string, arguments: unknown }} Call */
/** @typedef {{ run: string, prompt: string }} Turn */
/** @typedef {{ id: string, pending: { call: Call }[] }} Wait */
/**
 * @typedef {{ type: 'text', reply_id: string, text: string }
 *   | { type: 'discard', reply_id: string }
 *   | { type: 'tool_call', call: Call }
 *   | { type: 'progress', call_id: string, text: string }
 *   | { type: 'tool_result', call: Call, result: { error?: string } }
 *   | ({ type: 'waiting' | 'wait_ended' } & Wait)
 *   | { type: 'ended', problem: string | null }} RunEvent
 */

const main = /** @type {HTMLElement} */ (document.querySelector('main'));
const notice = /** @type {HTMLElement} */ (document.querySelector('#notice'));
const composer = /** @type {HTMLFormElement} */ (document.querySelector('#composer'));
const input = /** @type {HTMLInputElement} */ (document.querySelector('#prompt'));

// The address names the chat, so a reload or a bookmark goes on with it.
location.hash ||= crypto.randomUUID();
const chat = `/chats/${encodeURIComponent(location.hash.slice(1))}`;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent
 * @param {Tag} tag
 * @param {string} className
 * @param {string} [text]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function add(parent, tag, className, text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

/**
 * Shows a failure, and gives nothing then.
 * @param {string} url
 * @param {unknown} [body]
 * @returns {Promise<Response | undefined>}
 */
async function request(url, body) {
  const headers = { 'content-type': 'application/json' };
  const options = body === undefined ? {} : { method: 'POST', headers, body: JSON.stringify(body) };
  const response = await fetch(url, options).catch(() => undefined);
  notice.textContent = response?.ok
    ? ''
    : ((await response?.text()) ?? 'The shop cannot be reached. Try again.');
  return response?.ok ? response : undefined;
}

/**
 * @param {Call} call
 * @returns {string}
 */
function describe(call) {
  return `${call.name} ${JSON.stringify(call.arguments)}`;
}

/**
 * @param {HTMLElement} section
 * @param {string} run
 * @param {Wait} wait
 * @returns {HTMLElement}
 */
function askForApproval(section, run, { id, pending }) {
  const form = add(section, 'form', 'approval');
  const boxes = pending.map(({ call }) => {
    const label = add(form, 'label', '');
    const box = Object.assign(add(label, 'input', ''), { type: 'checkbox' });
    label.append(` Approve ${describe(call)}`);
    return box;
  });
  add(form, 'button', '', 'Decide');
  form.onsubmit = (event) => {
    event.preventDefault();
    const verdicts = pending.map(({ call }, index) => ({ call: call.id, is_approved: boxes[index].checked }));
    request(`${chat}/${run}/waits/${id}`, verdicts);
  };
  return form;
}

/**
 * Shows a turn from its beginning. After a broken connection, the browser asks for the events after its last.
 * @param {Turn} turn
 * @returns {Promise<void>} Once it has ended.
 */
function follow({ run, prompt }) {
  const section = add(main, 'section', '');
  add(section, 'p', 'prompt', prompt);
  /** @type {Map<string, HTMLElement>} By the id of a reply, a call or a wait. */
  const shown = new Map();
  const part = (/** @type {string} */ id, /** @type {() => HTMLElement} */ make) =>
    /** @type {HTMLElement} */ (shown.get(id) ?? shown.set(id, make()).get(id));
  const lineOf = (/** @type {Call} */ call) => part(call.id, () => add(section, 'p', 'call', describe(call)));
  const remove = (/** @type {string} */ id) => {
    shown.get(id)?.remove();
    shown.delete(id);
  };

  const events = new EventSource(`${chat}/${run}/events`);
  return new Promise((resolve) => {
    events.onerror = () => {
      if (events.readyState === EventSource.CLOSED)
        notice.textContent = 'The chat has broken off. Reload the page.';
    };
    events.onmessage = ({ data }) => {
      /** @type {RunEvent} */
      const event = JSON.parse(data);
      switch (event.type) {
        case 'text':
          return part(event.reply_id, () => add(section, 'p', 'reply')).append(event.text);
        case 'discard':
          return remove(event.reply_id);
        case 'tool_call':
          return lineOf(event.call);
        case 'progress':
          return add(shown.get(event.call_id) ?? section, 'span', 'progress', event.text);
        case 'tool_result':
          add(lineOf(event.call), 'span', 'result', event.result.error ?? 'Done.');
          // A model may use the id again in a later turn.
          return shown.delete(event.call.id);
        case 'waiting':
          return part(event.id, () => askForApproval(section, run, event));
        case 'wait_ended':
          return remove(event.id);
        case 'ended':
          if (event.problem) add(section, 'p', 'problem', event.problem);
          section.classList.add('ended');
          events.close();
          return resolve();
      }
    };
  });
}

/** The turns are shown one after another, so that a long chat opens one stream at a time. */
let showing = request(chat).then(async (response) => {
  for (const turn of (await response?.json()) ?? []) await follow(turn);
});

let key = crypto.randomUUID();
input.oninput = () => (key = crypto.randomUUID());
composer.onsubmit = async (event) => {
  event.preventDefault();
  const sent = key;
  const turn = await (await request(chat, { prompt: input.value, key }))?.json();
  // A second click sends the same key, and is the same turn.
  if (!turn || sent !== key) return;
  [input.value, key] = ['', crypto.randomUUID()];
  showing = showing.then(() => follow(turn));
};
