import assert from 'node:assert/strict';
import { test } from 'node:test';

import { seal, unseal } from '../lib/sealed.js';
import { run as approval } from '../steps/approval.js';
import { run as catalog } from '../steps/catalog.js';
import { run as checkApproval } from '../steps/check_approval.js';
import { run as dispatchAny } from '../steps/dispatch.js';
import { run as dispatchLocal } from '../steps/dispatch_local.js';
import { run as results } from '../steps/results.js';
import { foreign } from './server.js';

const route = (name, kind, options, more) => ({ name, kind, options, guide: null, credentials: [], ...more });
const call = (name, args = {}, more = {}) => ({ id: 'same', name, arguments: args, ...more });
const turn = (...calls) => ({
  record: seal({ text: '', calls }),
  context: seal({ session: 's', state: {}, turn: 2, stored: { loop: 0 } }),
});
const dispatch = (inputs, routes) => dispatchAny(inputs, { routes, copies: 4 });

/** The results of the calls, if their tasks end with these fields. */
function resultsOf(inputs, routes, ...ends) {
  const { dynamicTasks, plan, room } = dispatch(inputs, routes);
  const ended = ({ taskReferenceName, type }, index) => ({
    referenceTaskName: `${taskReferenceName}__2`,
    taskType: type,
    status: 'COMPLETED',
    ...ends[index],
  });
  const tasks = dynamicTasks.map(ended);
  const outputs = foreign(tasks.map(({ output }) => output ?? {}));
  const given = { record: inputs.record, plan, room, tasks: foreign(tasks), outputs, own: [] };
  return unseal(results(given, { seesImages: false, hasHook: false }));
}

test('both dispatchers make the same task of a local call, whose text no expansion changes', () => {
  const [inputs, routes] = [turn(call('a', { text: '${HOME}' })), [route('a', 'local')]];
  const [task] = dispatch(inputs, routes).dynamicTasks;
  assert.deepEqual([task.taskReferenceName, task.inputParameters.text], ['call_2_0', '$${HOME}']);
  assert.deepEqual(dispatchLocal(inputs, { routes, copies: 4 }).dynamicTasks, [task]);
});

test('a call that cannot run is an error for the model, and the others run', () => {
  const routes = [route('a', 'local'), route('signed', 'http', {}, { credentials: ['KEY'] })];
  const refused = call('a', {}, { result: { error: 'Refused.' } });
  const inputs = {
    ...turn(call('absent'), call('signed'), refused, call('a')),
    secrets: foreign({ KEY: null }),
  };
  const record = resultsOf(inputs, routes, { output: { result: 5, _state_updates: { n: 1 } } });
  assert.deepEqual(
    record.calls.map(({ result }) => result.error ?? result.value),
    [
      'There is no tool `absent`. The tools are: a, signed.',
      'The tool is unavailable: the credential `KEY` is missing.',
      'Refused.',
      5,
    ],
  );
  assert.deepEqual(record.changes, [{ updates: { n: 1 }, removals: [] }]);
});

test('a failure gives the best reason that its task has', () => {
  const routes = [route('a', 'local'), route('child', 'agent', { name: 'child', version: 1 })];
  const ends = [
    { output: { error: 'own' }, reasonForIncompletion: 'server' },
    { reasonForIncompletion: 'server' },
    { output: { end: seal({ kind: 'turn_limit', reason: 'Slow.' }) } },
  ];
  const record = resultsOf(
    turn(call('a'), call('a'), call('child')),
    routes,
    ...ends.map((end) => ({ ...end, status: 'FAILED' })),
  );
  assert.deepEqual(
    record.calls.map(({ result }) => result.error),
    ['own', 'server', 'The agent gave no answer (turn limit). Slow.'],
  );
});

test('of two transfers the first counts', () => {
  const routes = ['a', 'b'].map((to) => route(to, 'transfer', { to }));
  const record = resultsOf(turn(call('b', { message: 'Yours.' }), call('a')), routes);
  assert.deepEqual(
    [record.transfer, record.calls[1].result],
    [{ to: 'b', message: 'Yours.' }, { value: 'b takes over.' }],
  );
});

test("a discovered tool runs under its own name, and needs its server's approval", () => {
  const tools = [
    { name: 'notes.add', inputSchema: { properties: { method: { type: ['string', 'null'] } } } },
  ];
  const discover = (only) =>
    unseal(
      catalog(
        { record: seal({}), listings: foreign([{ tools }]) },
        { sources: [{ name: 'notes', only }], known: [] },
      ),
    );
  assert.match(discover(['absent']).end.reason, /has no tool `absent`; it has notes.add/);

  const inputs = { ...turn(call('notes_add', { method_: [1] })), catalog: seal(discover(null).catalog) };
  const { dynamicTasks, plan } = dispatch(inputs, [route('notes', 'mcp', { mcpServer: 'u' })]);
  const { method, arguments: args } = dynamicTasks[0].inputParameters;
  assert.deepEqual([method, args, unseal(plan)[0].parsed], ['notes.add', { method: '[1]' }, true]);
  assert.deepEqual(
    [['notes'], []].map((always) => checkApproval(inputs, { always }).isNeeded),
    [true, false],
  );
});

test('only a clear yes approves', () => {
  const endAfter = (answer) =>
    unseal(approval({ ...turn(), asked: true, answer: foreign(answer) })).end?.kind;
  const answers = [{ approved: true }, { approved: ' TRUE ' }, { approved: 'yes' }, {}, null];
  assert.deepEqual(answers.map(endAfter), [undefined, undefined, 'rejected', 'rejected', 'rejected']);
});

test('the calls of a turn share the room that its loop has left', () => {
  const shareOf = (count, context) => {
    const inputs = { ...turn(...Array(count).fill(call('a'))), ...context };
    const { dynamicTasks, plan } = dispatch(inputs, [route('a', 'local')]);
    return [unseal(dynamicTasks[0].inputParameters._agent_call).share, unseal(plan).at(-1).error];
  };
  const [[ofEight], [ofTwenty]] = [shareOf(8), shareOf(20)];
  assert.ok(ofEight > 360_000 && 8 * ofEight < 3_000_000 && 20 * ofTwenty < 3_000_000);
  const context = seal({ state: { large: 'x'.repeat(250_000) }, turn: 1, stored: { loop: 0 } });
  assert.equal(shareOf(20, { context })[1], 'This turn has room for 10 calls. Make fewer at a time.');
  const external = { ...turn(...Array(20).fill(call('a'))), context };
  assert.ok(JSON.stringify(dispatch(external, [route('a', 'external')])).length < 3_000_000);
});

test('results of other workers that the loop cannot hold are errors', () => {
  const end = { output: { result: 'x'.repeat(250_000) } };
  const record = resultsOf(turn(...Array(4).fill(call('a'))), [route('a', 'external')], end, end, end, end);
  assert.deepEqual(
    record.calls.map(({ result }) => 'value' in result),
    [true, true, false, false],
  );
  assert.match(record.calls[2].result.error, /too large together/);
});

test('messages that an earlier execution has left are read first, and need no task', () => {
  const context = seal({ state: {}, turn: 2, stored: { loop: 0 }, inbox: [1, 2, 3] });
  const inputs = { ...turn(call('a'), call('a'), call('a')), context };
  const routes = [route('a', 'messages', { settings: { batchSize: 2 } })];
  const record = resultsOf(inputs, routes, { output: { messages: [{ payload: 4 }] } });
  assert.deepEqual(
    [record.calls.map(({ result }) => result.value.messages), record.taken],
    [[[1, 2], [3], [4]], 3],
  );
});
