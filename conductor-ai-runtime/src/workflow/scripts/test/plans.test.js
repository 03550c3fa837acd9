import assert from 'node:assert/strict';
import { test } from 'node:test';

import { asText, seal, unseal } from '../lib/sealed.js';
import { run as nextSteps } from '../steps/next_steps.js';
import { run as plan } from '../steps/plan.js';

const step = (id, args, parallel) => ({ id, name: 'a', arguments: args, parallel });
const planned = (text) => plan({ record: seal({ state: {} }), heard: seal({ text }) }, { known: ['a'] });
const ofSteps = (...steps) => planned(JSON.stringify({ steps }));

function next(record, turn, results = {}) {
  const log = Object.entries(results).map(([call_id, result]) => seal([{ role: 'tool', call_id, result }]));
  return unseal(nextSteps({ record, context: seal({ turn }), log }, { maxBytes: 1000 }));
}

test('a plan is found among other words, with exact integers', () => {
  const record = planned(
    'Here:\n```json\n{"steps": [{"id": "x", "name": "a", "arguments": {"n": 18446744073709551615}}]}\n```',
  );
  assert.equal(asText(next(record, 1).calls[0].arguments), '{"n":18446744073709551615}');
});

test('later steps get earlier results, and the last results are the answer', () => {
  const record = ofSteps(step('x'), step('y', { n: { $ref: 'x/a~1b/0' } }), step('z', {}, true));
  const x = { value: { 'a/b': [7] } };
  assert.deepEqual(
    next(record, 2, { x }).calls.map((call) => call.arguments),
    [{ n: 7 }, {}],
  );
  assert.equal(next(record, 3, { x, y: { value: 1 }, z: { value: null } }).text, '{"y":1,"z":null}');
});

test('an invalid plan, a failed step and a missing result are for the fallback', () => {
  const usesX = step('y', { n: { $ref: 'x/length' } });
  for (const [record, reason] of [
    [next(planned('No.'), 1), 'the plan is invalid: it is not JSON'],
    [next(ofSteps(step('x'), { ...usesX, parallel: true }), 1), 'which has not run by then'],
    [next(ofSteps(step('x'), usesX), 2, { x: { error: 'Down.' } }), 'step `x` failed: Down.'],
    [next(ofSteps(step('x'), usesX), 2, { x: { value: [] } }), 'no result has `x/length`'],
  ]) {
    assert.ok(record.end.ofPlan && record.end.reason.includes(reason), record.end.reason);
  }
});
