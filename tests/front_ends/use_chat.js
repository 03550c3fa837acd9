// Drives the chat that `useChat` wraps.

import assert from 'node:assert/strict';

import { Chat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  validateUIMessages,
} from 'ai';

import { PICTURE, as, get, post, until, url } from './shared.js';

/** As a page does that has just been loaded. */
async function load(id, user = 'ann') {
  const messages = await (await get(`/chat/${id}/messages`, user)).json();
  if (messages.length) await validateUIMessages({ messages });
  const transport = new DefaultChatTransport({ api: `${url}/chat`, headers: as(user) });
  const sendAutomaticallyWhen = lastAssistantMessageIsCompleteWithApprovalResponses;
  return new Chat({ id, messages, transport, sendAutomaticallyWhen });
}

function describe(part) {
  if (part.providerMetadata?.conductor.discarded) return [];
  if (part.type === 'text') return [part.text];
  if (part.type === 'reasoning') return [`(${part.text})`];
  if (part.type === 'file') return [part.mediaType];
  return part.toolCallId ? [`${part.type} ${part.state} ${JSON.stringify(part.output) ?? ''}`.trim()] : [];
}

const shown = (chat) => chat.messages.map((message) => message.parts.flatMap(describe).join(' | '));
const last = (chat) => shown(chat).at(-1);
const parts = (chat, state) => chat.lastMessage.parts.filter((part) => part.state === state);

async function isAsAfterReload(chat) {
  assert.equal(chat.error, undefined);
  const again = await load(chat.id);
  assert.deepEqual(shown(again), shown(chat));
  await again.resumeStream();
  assert.deepEqual(shown(again), shown(chat));
}

let chat = await load('calls');
await chat.sendMessage({ text: 'think' });
assert.equal(last(chat), '(Hm.) | Hello.');
await chat.sendMessage({ text: 'pay' });
assert.equal(last(chat), 'I will. | tool-pay approval-requested | tool-pay approval-requested');
chat = await load('calls');
await chat.resumeStream();
const [first, second] = parts(chat, 'approval-requested');
assert.deepEqual([first.input, second.input], [{ cents: 1 }, { cents: 2 }]);
await chat.addToolApprovalResponse({ id: first.approval.id, approved: true });
await chat.addToolApprovalResponse({ id: second.approval.id, approved: false, reason: 'Too much.' });
// The call goes on only once its progress has been seen.
await until(() => chat.lastMessage.parts.some((part) => part.data?.text === 'Paying'));
await post('/open', 'ann');
await until(() => chat.status === 'ready');
assert.equal(last(chat), 'I will. | tool-pay output-available "ann has paid 1" | tool-pay output-denied | Done.');
await chat.sendMessage({ text: 'ask' });
await chat.addToolOutput({ toolCallId: parts(chat, 'input-available')[0].toolCallId, output: 'Blue.' });
await chat.sendMessage();
assert.equal(last(chat), 'tool-person output-available "Blue." | Done.');
await chat.sendMessage({ text: 'break' });
assert.equal(last(chat), 'This time it is whole.');
await isAsAfterReload(chat);

chat = await load('stop');
const stalled = chat.sendMessage({ text: 'stall' });
await until(() => last(chat) === 'One two ');
await Promise.all([chat.stop(), stalled]);
chat = await load('stop');
const resumed = chat.resumeStream();
await until(() => last(chat) === 'One two ');
assert.equal((await post('/chat/stop/stop', 'ann')).status, 204);
await resumed;
await chat.sendMessage({ text: 'And?' });
assert.deepEqual(shown(chat), ['stall', 'One two ', 'And?', 'stall; One two; And?']);
await isAsAfterReload(chat);

chat = await load('edits');
const file = { type: 'file', mediaType: 'image/png', url: `data:image/png;base64,${PICTURE.toString('base64')}` };
await chat.sendMessage({ text: 'a' });
await chat.sendMessage({ text: 'b', files: [file] });
await chat.sendMessage({ text: 'c' });
chat = await load('edits');
const upload = chat.messages[2].parts[0].url;
assert.deepEqual(Buffer.from(await (await get(upload, 'ann')).arrayBuffer()), PICTURE);
const replaced = chat.messages[3].id;
await chat.regenerate({ messageId: replaced });
assert.deepEqual(shown(chat), ['a', 'a', 'image/png | b', 'a; a; b (1 file)']);
assert.notEqual(chat.lastMessage.id, replaced);
await isAsAfterReload(chat);
for (const text of ['x', 'a']) {
  await chat.sendMessage({ text, messageId: chat.messages[0].id });
  assert.deepEqual(shown(chat), [text, text]);
}
await isAsAfterReload(chat);
assert.equal((await get(upload, 'bob')).status, 404);

await chat.sendMessage({ text: 'fail' });
assert.equal(chat.error.message, 'The assistant has no answer (failed).');
