import assert from 'node:assert/strict';
import { test } from 'node:test';

import { seal, unseal } from '../lib/sealed.js';
import { run as handOver } from '../steps/hand_over.js';
import { run } from '../steps/settle.js';
import { run as settleSealed } from '../steps/settle_sealed.js';
import { foreign } from './server.js';

const CALL = { id: 'c', name: 'a', arguments: {} };
const ANSWER = { text: 'done', calls: [] };
const CALLING = { text: '', calls: [CALL] };
const REFUSAL = { key: 'k', guardrail: 'g', reason: 'No.', max_retries: 1 };

const STORED = { loop: 0, conversation: 0, characters: 0, requests: 0 };
const CONFIG = {
  name: 'agent',
  maxTurns: 3,
  maxPasses: 9,
  full: 'none',
  copies: 3,
  requestCopies: 1,
  givesOutput: true,
  own: 'settle',
  afterLegs: 'output',
};

/** Settles a turn of an agent that has three. */
function settle(reply, { done, context, step = run, ...inputs } = {}) {
  const counts = { turn: 1, passes: 0, refusals: {}, signals: 0, stored: STORED };
  const before = { session: null, state: { kept: 1, old: 1 }, ...counts, ...context };
  const settled = step(
    { record: seal(reply), withResults: done && seal(done), context: seal(before), ...inputs },
    CONFIG,
  );
  const end = settled.record && unseal(settled.record).end;
  return { ...settled, end, news: unseal(settled.news), context: unseal(settled.context) };
}

test('an answer ends the loop, even on the last turn or after a stop', () => {
  const { again, next, output } = settle(ANSWER, { context: { turn: 3 }, stop: true });
  assert.deepEqual([again, next, output], [false, 'answer', { text: 'done', state: { kept: 1, old: 1 } }]);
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
    settle(ANSWER, { route: 'lone_call_0', outcome, reply: output }).news[1].result;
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

const HELD = [seal({ call_1_0__1: { value: 'large' } })];
const holding = (bytes) => ({ calls: [{ ...CALL, result: { error: 'Old.' }, at: 'call_1_0__1', bytes }] });

test("a held result is put into the news only for the server's model, and only if the loop has room", () => {
  const small = settle(CALLING, { done: holding(5000), heldByFork: HELD });
  assert.deepEqual(
    [small.next, small.news[1].result, small.messages.length],
    ['turn', { value: 'large' }, 3],
  );
  const hosted = settle(CALLING, { done: holding(5000), step: settleSealed });
  assert.deepEqual([hosted.next, hosted.news[1].at], ['turn', 'call_1_0__1']);
  assert.equal(hosted.held, "['-','--','call_1_0'].output._agent_results[*]");

  const large = settle(CALLING, { done: holding(250_000), heldByFork: HELD });
  assert.deepEqual([large.next, large.last, large.messages], ['leg', 'output', undefined]);
  const log = [seal([{ role: 'user', text: 'go' }]), seal([]), seal(large.news)];
  const carry = handOver({ next: 'leg', context: seal(large.context), log, held: HELD, execution: 'e' }, {});
  assert.deepEqual(
    unseal(carry.log).map(({ role, result }) => result ?? role),
    ['user', 'assistant', { value: 'large' }],
  );
  assert.deepEqual(unseal(carry.context).leg, { run: 'e', previous: 'e', passes: 1 });
});

test('an execution ends after its passes, when its requests have grown costly, and for a compaction', () => {
  const nextAfter = (context) => settle(CALLING, { done: CALLING, context }).next;
  assert.deepEqual([{ passes: 7 }, { passes: 8 }, { passes: 8, leg: { passes: 1 } }].map(nextAfter), [
    'turn',
    'leg',
    'turn',
  ]);
  const withRequests = (conversation) => ({ stored: { ...STORED, requests: 2_500_000, conversation } });
  assert.deepEqual([100_000, 2_000_000].map(withRequests).map(nextAfter), ['leg', 'turn']);
  assert.deepEqual(
    [1000, 10].map((compactAbove) => nextAfter({ compactAbove })),
    ['turn', 'leg'],
  );
});

test("a conversation that no step could hold ends the server's model's run, with the remedy", () => {
  const { end } = settle(CALLING, {
    done: CALLING,
    context: { stored: { ...STORED, conversation: 2_600_000 } },
  });
  assert.match(end.reason, /over 2600000 bytes.*add a `compaction`/);
});

test('a pass without a reply uses no turn, and a leg hears the signals of the execution before', () => {
  const { context, news } = settle(ANSWER, { route: 'too_long', signals: seal(['wait']) });
  assert.deepEqual([context.turn, context.passes, context.isTooLong, news], [1, 1, true, []]);
  assert.equal(
    settle(ANSWER, { earlierSignals: seal(['a', 'b']), context: { signals: 1 } }).news.at(-1).text,
    'b',
  );
  assert.equal(settle(CALLING, { done: CALLING, earlierStop: true }).end.kind, 'stopped');
});
