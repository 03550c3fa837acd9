import assert from 'node:assert/strict';
import { test } from 'node:test';

import { seal, unseal } from '../lib/sealed.js';
import { run as review } from '../steps/review.js';
import { run as verdict } from '../steps/verdict.js';
import { foreign, saidOnce } from './server.js';

const ANSWER = { text: 'text', calls: [] };

function judged(said, config, record = ANSWER) {
  const defaults = { key: 'k', name: 'g', judge: 'worker', fixes: true, otherwise: 'retry', maxRetries: 2 };
  return unseal(verdict({ record: seal(record), verdict: foreign(said) }, { ...defaults, ...config }));
}

test('a refusal has the consequence that the guardrail names', () => {
  const no = { passed: false, message: 'No.' };
  assert.deepEqual(judged(no).refusal, { key: 'k', guardrail: 'g', reason: 'No.', max_retries: 2 });
  assert.equal(judged(no, { otherwise: 'ask' }).review, 'No.');
  assert.deepEqual(judged(no, { otherwise: 'raise' }).end, {
    kind: 'refused',
    guardrail: 'g',
    reason: 'No.',
  });
  assert.deepEqual(judged({ ...no, fixed_output: '' }), { text: '', calls: [] });
});

test("a model's verdict may stand among other words, and the lack of one lets nothing through", () => {
  assert.deepEqual(judged(saidOnce({ result: 'Well: {"passed": "True"}.' }), { judge: 'model' }), ANSWER);
  const hosted = (end) => judged({ record: seal({ text: '{"passed": true}', end }) }, { judge: 'model' });
  assert.deepEqual([hosted(), hosted({ kind: 'cut_off' }).end.kind], [ANSWER, 'failed']);
  for (const result of ['Fine.', '{passed}', { passed: 'maybe' }, null]) {
    assert.match(judged(saidOnce({ result }), { judge: 'model' }).end.reason, /gave no verdict/);
  }
});

test('the verdict of an earlier turn is not applied to calls', () => {
  const calling = { text: '', calls: [{ id: 'c' }] };
  assert.deepEqual(judged({ passed: false }, {}, calling), calling);
});

test('a person passes, replaces or refuses', () => {
  const after = (answer) =>
    unseal(
      review({ record: seal({ ...ANSWER, review: 'Rude.' }), answer: foreign(answer) }, { guardrail: 'g' }),
    );
  assert.deepEqual(after({ approved: true }), ANSWER);
  assert.deepEqual(after({ approved: false, edited_output: 'new' }), { text: 'new', calls: [] });
  assert.equal(after({ approved: false, reason: '' }).end.reason, 'Rude.');
});
