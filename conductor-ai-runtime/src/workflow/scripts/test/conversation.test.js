import assert from 'node:assert/strict';
import { test } from 'node:test';

import { toInert } from '../lib/inert.js';
import { renderPinned } from '../lib/pin.js';
import { EXTRAS, PACKED } from '../lib/protocol.js';
import { render } from '../lib/render.js';
import { seal, unseal } from '../lib/sealed.js';
import { run as output } from '../steps/output.js';
import { run as start } from '../steps/start.js';
import { SECRET, foreign, withSecrets } from './server.js';

const user = (text, more) => ({ role: 'user', text, ...more });
const result = (value) => ({ role: 'tool', call_id: 'c', name: 'a', result: { value } });
const begin = (input) => start({ input: foreign(input) }, { instructions: '' });

test("a caller's history and plan are not state", () => {
  const context = { n: 1, [EXTRAS]: seal({ history: [user('Hi.')], plan: { steps: [] } }) };
  const { format, text, state, history, plan, session } = unseal(
    begin({ prompt: SECRET, context, session_id: '' }),
  );
  assert.deepEqual(
    [format, text, state, history, plan, session],
    [2, SECRET, { n: 1 }, [user('Hi.')], { steps: [] }, null],
  );
});

test('a member answers a team in the format in which it was asked', () => {
  for (const [format, text] of [
    [2, SECRET],
    [undefined, toInert(SECRET)],
  ]) {
    const context = { [PACKED]: seal({ format, session: 's', state: { n: 1 }, media: [], turns: 4 }) };
    const record = begin({ prompt: text, context });
    assert.equal(unseal(record).text, SECRET);
    const given = output({ record, context: record, execution: 'e' }, { name: 'a' }).output;
    assert.equal(given.text, text);
    assert.deepEqual(unseal(given.state[PACKED]), {
      speaker: 'a',
      execution: 'e',
      session: 's',
      state: { n: 1 },
      media: [],
      turns: 5,
    });
  }
});

test("a turn's results are one message, after which the user speaks", () => {
  const roles = (entries) =>
    render(entries).map(({ role, message, toolCalls }) => message ?? `${role} ${toolCalls.length}`);
  assert.deepEqual(roles([result(1), result(2)]), ['tool 2', 'Continue.']);
  assert.deepEqual(roles([result(1), user('Hurry.'), result(2)]), [
    'tool 1',
    'Hurry.',
    'tool 1',
    'Continue.',
  ]);
});

test('a result with a key that names a secret is sent as guarded text', () => {
  const shown = (value) => render([result(value)])[0].toolCalls[0].output;
  assert.deepEqual(shown({ a: [1] }), { a: [1] });
  assert.equal(withSecrets(shown({ a: [{ [SECRET]: 1 }] }).result), `{"a":[{"${SECRET}":1}]}`);
});

test("only this run's long prompt, after a history, is pinned", () => {
  const [long, answer] = ['p'.repeat(201), { role: 'assistant', text: 'Hi.' }];
  for (const entries of [[user(long)], [answer, user('short')], [answer, user(long, { seeded: true })]]) {
    assert.equal(renderPinned(entries).variables, undefined);
  }
  const { messages, variables, padding } = renderPinned([user('Hi.'), answer, user(long)]);
  assert.deepEqual([variables[messages[2].message.slice(2, -1)], padding], [long, ' '.repeat(201)]);
});

test('text is live only if nothing at or above the run may change it', () => {
  const heard = (mayChangeText, parent, origin) => {
    const input = foreign({ prompt: '', context: { [EXTRAS]: seal({ origin }) } });
    const config = { instructions: '', mayChangeText, hasHostedSpeaker: true };
    const record = unseal(start({ input, execution: 'own', parent }, config));
    return [record.origin.root, record.origin.isHidden, record.tellsAnswer];
  };
  assert.deepEqual(heard(false, null), ['own', false, false]);
  assert.deepEqual(heard(true, null), ['own', true, true]);
  assert.deepEqual(heard(false, 'foreign'), ['own', true, false]);
  assert.deepEqual(heard(false, 'team', { root: 'top', isHidden: false }), ['top', false, false]);
  assert.deepEqual(heard(true, 'team', { root: 'top', isHidden: true }), ['top', true, false]);
});
