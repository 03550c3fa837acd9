import assert from 'node:assert/strict';
import { test } from 'node:test';

import { toInert } from '../lib/inert.js';
import { seal, unseal } from '../lib/sealed.js';
import { run as briefTurn } from '../steps/brief_turn.js';
import { run as closeParallel } from '../steps/close_parallel.js';
import { run as handoffCheck } from '../steps/handoff_check.js';
import { run as hear } from '../steps/hear.js';
import { run as pickInTurn } from '../steps/pick_in_turn.js';
import { run as pickRouted } from '../steps/pick_routed.js';
import { run as pickSelected } from '../steps/pick_selected.js';
import { run as settleTurn } from '../steps/settle_turn.js';
import { run as sumUp } from '../steps/sum_up.js';
import { SECRET, foreign, saidOnce, withSecrets } from './server.js';

const CONTEXT = { format: 2, session: SECRET, state: { kept: 1, old: 1 }, media: [], turns: 0 };

test('each dialect gets a text from which the server fills nothing in, and is heard truly', () => {
  for (const [dialect, text] of [
    ['current', SECRET],
    ['format_1', toInert(SECRET)],
    ['foreign', toInert(SECRET)],
  ]) {
    const inputs = { transcript: [seal(SECRET)], context: seal(CONTEXT), choice: null };
    const brief = briefTurn(inputs, [{ name: 'a', dialect, step: 'team_a' }]);
    assert.deepEqual(
      [withSecrets(brief.prompt), brief.session],
      [text, dialect === 'foreign' ? text : undefined],
    );
    assert.equal(unseal(hear({ ...brief, output: foreign({ result: text }) })).text, SECRET);
  }
});

test('a foreign member that completes without an answer ends the run', () => {
  const endOf = (output) =>
    unseal(hear({ speaker: 'a', dialect: 'foreign', output: foreign(output) })).end?.kind;
  const outputs = [
    {},
    { result: [], finishReason: 'TOOL_CALLS' },
    { result: 'ha', finishReason: 'LENGTH' },
    { result: '', finishReason: 'MALFORMED_FUNCTION_CALL' },
    { result: 'Hi.' },
    { result: 'Hi.', finishReason: 'COMPLETED' },
  ];
  assert.deepEqual(outputs.map(endOf), ['rejected', 'turn_limit', 'cut_off', 'failed', undefined, undefined]);
});

test("a router's reply names one member, or else ends the turns", () => {
  const config = { names: ['tax', 'tax-law', 'Sales'], maxTokens: 100 };
  const pick = (result, finishReason = 'STOP') =>
    unseal(pickRouted({ said: foreign(saidOnce({ result, finishReason })) }, config));
  const replies = ['tax', '**sales**.', 'Ask tax-law next', 'DONE', 'taxes', 'tax or sales', ''];
  assert.deepEqual(
    replies.map((reply) => pick(reply).next),
    ['tax', 'Sales', 'tax-law', undefined, undefined, undefined, undefined],
  );
  const { end } = pick('tax', 'MAX_TOKENS');
  assert.equal(end.kind, 'cut_off');
  assert.match(end.reason, /router's reply reached its limit of 100 tokens/);
});

test('turns go round in order, among those who may follow', () => {
  const config = { names: ['a', 'b', 'c'], followers: [['a', 'c'], ['a', 'b', 'c'], ['b']], isRandom: false };
  const after = (speaker) => unseal(pickInTurn({ context: seal({ speaker }) }, config)).next;
  assert.deepEqual([undefined, 'a', 'b', 'c'].map(after), ['a', 'c', 'c', 'b']);
});

test('a person who picks a stranger ends the run', () => {
  const { end } = unseal(pickSelected({ output: foreign({ selected: 'c' }) }, { names: ['a', 'b'] }));
  assert.equal(end.reason, 'the next speaker must be one of a, b');
});

test("a turn adds only its own lines, and takes over the member's state", () => {
  const record = seal({ speaker: 'a', text: '', transfer: { to: 'b', message: 'Yours.' } });
  const inputs = {
    record,
    context: seal(CONTEXT),
    packed: seal({ state: { n: 1 } }),
    choice: seal({ note: 'note' }),
  };
  const { transcript, context, again } = settleTurn(inputs, { maxTurns: 1 });
  assert.deepEqual(
    [transcript.map(unseal), unseal(context).state, again],
    [['note', '[a -> b]: Yours.'], { n: 1 }, false],
  );
});

test('a transfer comes before the rules, and the first rule before the others', () => {
  const config = { names: ['a', 'b', 'c'], targets: ['a', 'b', 'c'] };
  const next = (transfer, rules) =>
    unseal(handoffCheck({ record: seal({ speaker: 'a', transfer }), rules }, config).choice).next;
  assert.deepEqual(
    [next({ to: 'c' }, [true]), next(undefined, [false, true, true]), next(undefined, [false])],
    ['c', 'b', undefined],
  );
});

test('a team that wants more turns has no answer, unless its own condition has ended them', () => {
  const hasFinished = (next, isWanted) =>
    sumUp({ transcript: [], choice: seal({ next }), isWanted }).hasFinished;
  assert.deepEqual(
    [hasFinished(), hasFinished('a'), hasFinished('a', true), hasFinished('a', false)],
    [true, false, false, true],
  );
});

test('the changes of parallel members are merged key by key', () => {
  const packed = [
    { kept: 2, old: 1 },
    { kept: 1, added: null },
  ].map((state) => seal({ state }));
  const { context } = closeParallel({ context: seal(CONTEXT), heard: [], packed });
  assert.deepEqual(unseal(context).state, { kept: 2, added: null });
});
