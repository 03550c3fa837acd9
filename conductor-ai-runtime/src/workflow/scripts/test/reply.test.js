import assert from 'node:assert/strict';
import { test } from 'node:test';

import { lastOutput } from '../lib/reply.js';
import { seal, unseal } from '../lib/sealed.js';
import { run as reply } from '../steps/reply.js';
import { run as shortcut } from '../steps/shortcut.js';
import { SECRET, foreign, saidOnce } from './server.js';

const call = (name, args = {}) => ({
  taskReferenceName: 'c',
  name,
  inputParameters: { ...args, method: name },
});
const read = (output) =>
  unseal(
    reply(
      { said: foreign(saidOnce(output)), context: seal({ turn: 3 }) },
      { maxTokens: 100, maxBytes: { answer: 2000, calls: 1000 } },
    ),
  );
const openai = (output) => ({ responseId: 'r', finishReason: 'STOP', ...output });

test('a reply gives its text and its calls, with exact integers and an id for each', () => {
  const toolCalls = [call('a', { n: 9007199254740993n }), { name: 'b' }];
  assert.deepEqual(read({ finishReason: 'TOOL_CALLS', result: [], toolCalls }), {
    text: '',
    calls: [
      { id: 'c', name: 'a', arguments: { n: { 'conductor-ai:number': '9007199254740993' } } },
      { id: 'call_3_1', name: 'b', arguments: {} },
    ],
  });
  assert.equal(
    read({ finishReason: 'STOP', result: ['half \ud83d', { a: 1 }] }).text,
    'half \ufffd\n{"a":1}',
  );
});

test("each provider's word for the end of a reply gives its outcome and cause", () => {
  for (const [words, kind, cause] of [
    ['STOP STOP_SEQUENCE COMPLETE end_turn', undefined],
    ['LENGTH MAX_TOKENS', 'cut_off', /raise `max_tokens`/],
    ['MODEL_LENGTH MODEL_CONTEXT_WINDOW_EXCEEDED', 'cut_off', /context window/],
    [
      'REFUSAL CONTENT_FILTER CONTENT_FILTERED SAFETY RECITATION PROHIBITED_CONTENT GUARDRAIL_INTERVENED',
      'cut_off',
      /filter/,
    ],
    ['ERROR MALFORMED_FUNCTION_CALL PAUSE_TURN OTHER', 'failed', /ended the reply with [A-Z_]+$/],
  ]) {
    for (const finishReason of words.split(' ')) {
      const { end } = read({ finishReason, result: 'text' });
      assert.equal(end?.kind, kind, finishReason);
      if (cause) assert.match(end.reason, cause);
    }
  }
  assert.equal(read({ result: { metadata: {} } }).end.kind, 'failed');
});

test('the tokens tell what the server has dropped', () => {
  const calls = { finishReason: 'TOOL_CALLS', toolCalls: [call('a')] };
  assert.equal(read({ ...calls, completionTokens: 99 }).end, undefined);
  assert.equal(read({ ...calls, completionTokens: 100 }).end.kind, 'cut_off');
  assert.match(read(openai({ finishReason: 'MAX_TOKENS', completionTokens: 100 })).end.reason, /max_tokens/);
  assert.match(
    read(openai({ finishReason: 'MAX_TOKENS', completionTokens: 9 })).end.reason,
    /content filter/,
  );
  assert.match(read(openai({ result: '', completionTokens: 9 })).end.reason, /refusal/);
  assert.equal(read(openai({ result: '', completionTokens: 66, reasoningTokens: 64 })).end, undefined);
});

test('only a whole reply of plain text, with one ready call or none, takes a shortcut', () => {
  const config = { ready: [['a', 'lone_call_0']], answer: 'answer', full: 'none', maxTokens: 100 };
  for (const [output, expected] of [
    [{ result: 'Hello.' }, 'answer'],
    [{ toolCalls: [call('a')] }, 'lone_call_0'],
    [{ result: '' }, 'none'],
    [{ result: SECRET }, 'none'],
    [{ result: 'half', finishReason: 'SAFETY' }, 'none'],
    [{ toolCalls: [call('a')], completionTokens: 100 }, 'none'],
    [{ toolCalls: [call('a', { [SECRET]: 1 })] }, 'none'],
    [{ toolCalls: [call('a'), call('a')] }, 'none'],
    [{ toolCalls: [call('constructor')] }, 'none'],
  ]) {
    assert.equal(
      shortcut({ output: foreign({ finishReason: 'STOP', ...output }) }, config),
      expected,
      JSON.stringify(output),
    );
  }
});

test("the reply is that of this turn's last attempt, and not of a fallback in an earlier turn", () => {
  const attempts = [3, 3, 2].map((turn, result) => ({ output: { result }, turn }));
  assert.deepEqual(lastOutput({ attempts: [...attempts, { output: null, turn: null }] }), { result: 1 });
});

test('a call that the steps cannot hold is an error for the model, and such an answer ends the run', () => {
  const read = (output) =>
    unseal(
      reply(
        { said: foreign(saidOnce(output)), context: seal({ turn: 1 }) },
        { maxTokens: 100, maxBytes: { answer: 2000, calls: 1000 } },
      ),
    );
  const toolCalls = [10, 1500].map((length) => ({
    name: 'a',
    inputParameters: { text: 'x'.repeat(length) },
  }));
  const { calls } = read({ finishReason: 'TOOL_CALLS', toolCalls });
  assert.deepEqual([calls[0].result, calls[1].arguments], [undefined, {}]);
  assert.match(calls[1].result.error, /may take 1000 bytes/);
  assert.deepEqual(
    [1500, 2500].map((length) => read({ finishReason: 'STOP', result: 'x'.repeat(length) }).end?.kind),
    [undefined, 'cut_off'],
  );
});
