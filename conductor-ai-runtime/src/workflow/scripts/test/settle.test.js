import assert from 'node:assert/strict';
import { test } from 'node:test';

import { seal, unseal } from '../lib/sealed.js';
import { run } from '../steps/settle.js';
import { foreign } from './server.js';

const CALL = { id: 'c', name: 'a', arguments: {} };
const ANSWER = { text: 'done', calls: [] };
const CALLING = { text: '', calls: [CALL] };
const REFUSAL = { key: 'k', guardrail: 'g', reason: 'No.', max_retries: 1 };

/** Settles a turn of an agent that has three. */
function settle(reply, { done, context, ...inputs } = {}) {
  const before = { session: null, state: { kept: 1, old: 1 }, turn: 1, refusals: {}, signals: 0, ...context };
  const config = { name: 'agent', maxTurns: 3, keepsLog: false, full: 'none' };
  const settled = run(
    { record: seal(reply), withResults: done && seal(done), context: seal(before), ...inputs },
    config,
  );
  const end = settled.record && unseal(settled.record).end;
  return { ...settled, end, news: unseal(settled.news), context: unseal(settled.context) };
}

test('an answer ends the loop, even on the last turn or after a stop', () => {
  const { again, hasEnded, output } = settle(ANSWER, { context: { turn: 3 }, stop: true });
  assert.deepEqual([again, hasEnded, output], [false, false, { text: 'done', state: { kept: 1, old: 1 } }]);
});

test('results join the conversation, and changes to the state apply in the order of the calls', () => {
  const changes = [
    { updates: { n: 1 }, removals: ['old'] },
    { updates: { n: 2 }, removals: [] },
  ];
  const done = { calls: [{ ...CALL, arguments: { changed: 1 }, result: { value: 5 } }], changes };
  const { again, news, context } = settle(CALLING, { done });
  assert.deepEqual([again, context.state, context.turn], [true, { kept: 1, n: 2 }, 2]);
  assert.deepEqual([news[0].tool_calls, news[1].result], [[CALL], { value: 5 }]);
});

test('the results of an earlier turn are not read again', () => {
  const done = { calls: [], changes: [{ updates: { n: 1 }, removals: [] }] };
  assert.deepEqual(settle(ANSWER, { done }).context.state, { kept: 1, old: 1 });
});

test("after a shortcut, the turn is read from the model's output and the lone call's", () => {
  const output = foreign({
    toolCalls: [{ taskReferenceName: 'c', name: 'a', inputParameters: { method: 'a' } }],
  });
  const resultAfter = (outcome) =>
    settle(ANSWER, { shortcut: { taken: 'lone_call_0', outcome }, reply: output }).news[1].result;
  assert.deepEqual(resultAfter(seal({ result: { value: 5 } })), { value: 5 });
  assert.match(resultAfter(null).error, /without a result/);
});

test('a guardrail uses one retry in a turn, and ends the run when it has none left', () => {
  const refused = { ...CALL, result: { error: 'No.' }, refusal: REFUSAL };
  const first = settle(CALLING, { done: { calls: [refused, refused] } });
  assert.deepEqual([first.again, first.context.refusals], [true, { k: 1 }]);
  const second = settle({ ...ANSWER, refusal: REFUSAL }, { context: first.context });
  assert.deepEqual(second.end, { kind: 'refused', guardrail: 'g', reason: 'No.' });
  assert.ok(second.news.every((entry) => entry.private));
});

test('a signal is given once, and reopens an answer only if a turn is left', () => {
  const signals = seal(['first', 'second']);
  const { again, news, context } = settle(ANSWER, { signals, context: { signals: 1 } });
  assert.deepEqual([again, news.at(-1).text, context.signals], [true, 'second', 2]);
  assert.equal(settle(ANSWER, { signals, context: { turn: 3 } }).output.text, 'done');
  for (const plain of ['from another SDK', '["a"] and b', '["a", 1]', '7'])
    assert.equal(settle(ANSWER, { signals: plain }).news.at(-1).text, plain);
});

test('a run without an answer says why it ends', () => {
  const done = { calls: [{ ...CALL, result: { value: 5 } }] };
  assert.equal(settle(CALLING, { done, stop: true }).end.kind, 'stopped');
  assert.equal(settle(CALLING, { done, context: { turn: 3 } }).end.kind, 'turn_limit');
  const rejected = settle(CALLING, { done: { ...CALLING, end: { kind: 'rejected' } }, stop: true });
  assert.deepEqual(
    [rejected.end.kind, rejected.news[1].result],
    ['rejected', { error: 'The call was not run.' }],
  );
});

test('the text and the reasoning beside calls stay in the conversation', () => {
  const reasoning = { text: 'So.', opaque: [{ signature: 's' }], model: 'a/b' };
  const [said] = settle({ text: 'I will look.', calls: [CALL], reasoning }).news;
  assert.deepEqual([said.text, said.reasoning], ['I will look.', reasoning]);
});
