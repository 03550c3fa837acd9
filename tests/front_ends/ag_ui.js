// Drives AG-UI's own client, which checks each event against the protocol.

import assert from 'node:assert/strict';

import { HttpAgent } from '@ag-ui/client';

import { PICTURE, as, get, post, until, url } from './shared.js';

// The client only warns of a field that it strips.
console.warn = assert.fail;

const open = (threadId) => new HttpAgent({ url: `${url}/ag-ui`, threadId, headers: as('ann') });

function describe({ role, content, toolCalls }) {
  const text = Array.isArray(content) ? content.map((part) => part.text ?? part.type).join(' | ') : content;
  return `${role}: ${toolCalls?.map((call) => call.function.name + call.function.arguments) ?? text}`;
}

const shown = (agent) => agent.messages.map(describe);

function say(agent, content, subscriber) {
  agent.addMessage({ id: crypto.randomUUID(), role: 'user', content });
  return agent.runAgent({}, subscriber);
}

function answer(agent, payloads, subscriber) {
  const entry = ({ id }, index) => ({ interruptId: id, status: 'resolved', payload: payloads[index] });
  return agent.runAgent({ resume: agent.pendingInterrupts.map(entry) }, subscriber);
}

async function isAsAfterReload(agent) {
  const again = open(agent.threadId);
  await again.runAgent();
  assert.deepEqual(shown(again), shown(agent));
  assert.deepEqual(...[again, agent].map(({ messages }) => messages.map(({ id }) => id)));
}

let agent = open('calls');
await say(agent, 'think');
assert.deepEqual(shown(agent), ['user: think', 'reasoning: Hm.', 'assistant: Hello.']);
await say(agent, 'pay');
agent = open('calls');
await agent.runAgent();
assert.equal(agent.pendingInterrupts.length, 2);
const progress = [];
await answer(agent, [{ approved: true }, { approved: false, reason: 'Too much.' }], {
  // The call goes on only once its progress has been seen.
  onCustomEvent: ({ event }) => void (progress.push(event.value.text), post('/open', 'ann')),
});
assert.deepEqual(progress, ['Paying']);
assert.deepEqual(shown(agent).slice(4), [
  'assistant: I will.',
  'assistant: pay{"cents":1}',
  'tool: ann has paid 1',
  'assistant: pay{"cents":2}',
  'tool: {"error":"The call was denied. Too much."}',
  'assistant: Done.',
]);
await say(agent, 'ask');
assert.equal(agent.pendingInterrupts[0].message, 'Which colour?');
await answer(agent, ['Blue.']);
await say(agent, 'break');
assert.deepEqual(shown(agent).slice(-4), [
  'tool: Blue.',
  'assistant: Done.',
  'user: break',
  'assistant: This time it is whole.',
]);
assert.deepEqual(agent.state, {});
await isAsAfterReload(agent);

agent = open('stop');
const outcomes = [];
const stalled = say(agent, 'stall', { onRunFinishedEvent: ({ event }) => void outcomes.push(event.outcome.type) });
await until(() => shown(agent).at(-1) === 'assistant: One two ');
const reloaded = open('stop');
const following = reloaded.runAgent();
await until(() => shown(reloaded).at(-1) === 'assistant: One two ');
await post('/ag-ui/stop/stop', 'ann');
await Promise.all([stalled, following]);
assert.deepEqual(outcomes, ['cancelled']);
await say(agent, 'And?');
assert.equal(shown(agent).at(-1), 'assistant: stall; One two; And?');
await isAsAfterReload(agent);

agent = open('edits');
const image = { type: 'image', source: { type: 'data', mimeType: 'image/png', value: PICTURE.toString('base64') } };
await say(agent, 'a');
await say(agent, [image, { type: 'text', text: 'b' }]);
await say(agent, 'c');
agent = open('edits');
await agent.runAgent();
const upload = await get(agent.messages[2].content[0].source.value, 'ann');
assert.deepEqual(Buffer.from(await upload.arrayBuffer()), PICTURE);
const replaced = agent.messages[3].id;
agent.setMessages(agent.messages.slice(0, 3));
await agent.runAgent();
assert.deepEqual(shown(agent).slice(2), ['user: image | b', 'assistant: a; a; b (1 file)']);
assert.notEqual(agent.messages[3].id, replaced);
agent.setMessages([{ ...agent.messages[0], content: 'x' }]);
await agent.runAgent();
assert.deepEqual(shown(agent), ['user: x', 'assistant: x']);
await isAsAfterReload(agent);

const errors = [];
await say(agent, 'fail', { onRunErrorEvent: ({ event }) => void errors.push(event.message) }).catch(() => {});
assert.deepEqual(errors, ['The assistant has no answer (failed).']);
