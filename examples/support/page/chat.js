// The chat's page. It needs no build, so it makes the requests that `useChat` would make in React.

import { Turn, add } from './view.js';

/** @typedef {import('./view.js').Message} Message */
/** @typedef {import('./view.js').Part} Part */

const find = (/** @type {string} */ selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));
const [main, nav, notice, input, files, stop] = ['main', 'nav', '#notice', '#prompt', '#files', '#stop'].map(find);

// The address names the chat, so a reload or a bookmark goes on with it.
if (!location.hash) history.replaceState(null, '', `#${crypto.randomUUID()}`);
const id = decodeURIComponent(location.hash.slice(1));
const own = `/api/chat/${encodeURIComponent(id)}`;

/** @type {Turn[]} */
const turns = [];
/** @type {Turn | undefined} */
let editing;
/** The same for a second click, which then starts no second run. */
let messageId = crypto.randomUUID();
let following = new AbortController();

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
  notice.textContent = response?.ok ? '' : ((await response?.text()) ?? 'The shop cannot be reached. Try again.');
  return response?.ok ? response : undefined;
}

/**
 * @param {Message} message
 * @returns {Turn}
 */
function addTurn(message) {
  const edit = () => {
    [editing, input.value] = [turn, message.parts.find((part) => part.type === 'text')?.text ?? ''];
    input.focus();
  };
  const decide = async (/** @type {Part[]} */ parts) => {
    const response = await request('/api/chat', { id, message: { id: 'answer', role: 'assistant', parts } });
    if (!response) return;
    turn.answer.querySelector('form')?.remove();
    follow(turn, response);
  };
  const turn = new Turn(main, message, edit, decide);
  turns.push(turn);
  return turn;
}

/**
 * Shows a stream until its run ends or waits.
 * @param {Turn} turn
 * @param {Response} response
 */
async function follow(turn, response) {
  const { signal } = following;
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unread = '';
  stop.disabled = false;
  for (let read; (read = await reader?.read().catch(() => undefined))?.value && !signal.aborted; ) {
    const events = (unread + read.value).split('\n\n');
    unread = events.pop() ?? '';
    for (const data of events.filter((event) => event.startsWith('data: ')).map((event) => event.slice(6))) {
      if (data !== '[DONE]') turn.show(JSON.parse(data));
      else if (turn.answer.querySelector('form')) return;
      else return void ((stop.disabled = true), turn.section.classList.add('ended'));
    }
  }
  reader?.cancel().catch(() => undefined);
  if (!signal.aborted) resume(turn);
}

/** @param {Turn} turn The last, whose stream has broken off or has not been read. */
async function resume(turn) {
  const response = await request(`${own}/stream`);
  if (!response) return void setTimeout(resume, 1000, turn);
  if (response.status === 204) return location.reload();
  turn.clear();
  follow(turn, response);
}

/**
 * @param {File} file
 * @returns {Promise<Part>}
 */
function partOf(file) {
  return new Promise((resolve, reject) => {
    const onload = () => resolve({ type: 'file', mediaType: file.type, url: String(reader.result) });
    const reader = Object.assign(new FileReader(), { onload, onerror: reject });
    reader.readAsDataURL(file);
  });
}

async function listChats() {
  /** @type {{ id: string, title: string }[]} */
  const chats = (await (await request('/api/chats'))?.json()) ?? [];
  nav.replaceChildren();
  for (const chat of chats) {
    const href = `#${encodeURIComponent(chat.id)}`;
    Object.assign(add(nav, 'a', '', chat.title), { href, ariaCurrent: chat.id === id ? 'page' : null });
  }
}

find('#composer').onsubmit = async (event) => {
  event.preventDefault();
  const [sent, edited] = [messageId, editing];
  const kept = edited?.message.parts.filter((part) => part.type === 'file') ?? [];
  const parts = [...kept, ...(await Promise.all(Array.from(files.files ?? [], partOf))), { type: 'text', text: input.value }];
  const message = { id: edited?.message.id ?? sent, role: 'user', parts };
  const response = await request('/api/chat', { id, message, messageId: edited?.message.id });
  if (!response || sent !== messageId) return;
  [input.value, files.value, editing, messageId] = ['', '', undefined, crypto.randomUUID()];
  following.abort();
  following = new AbortController();
  // A new message interrupts the answer before it, and an edit takes the place of all from its own on.
  main.querySelector('.approval')?.remove();
  for (const turn of edited ? turns.splice(turns.indexOf(edited)) : []) turn.section.remove();
  follow(addTurn(message), response);
  listChats();
};
input.oninput = () => (messageId = crypto.randomUUID());
stop.onclick = async () => {
  const last = turns.at(-1);
  // While it waits for an approval, no stream is open that would tell of its end.
  if ((await request(`${own}/stop`, {})) && last?.answer.querySelector('form')) resume(last);
};
find('#new').onclick = () => (location.hash = crypto.randomUUID());
onhashchange = () => location.reload();

/** @type {Message[]} */
const stored = (await (await request(`${own}/messages`))?.json()) ?? [];
for (const message of stored) {
  if (message.role === 'user') addTurn(message);
  else turns.at(-1)?.showStored(message);
}
if (stored.at(-1)?.role === 'user') resume(turns[turns.length - 1]);
listChats();
