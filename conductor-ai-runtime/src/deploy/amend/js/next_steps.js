const { turns, problem } = JSON.parse($.record);
const { turn } = JSON.parse($.context);
const fail = (reason) => seal({ text: '', calls: [], end: { kind: 'failed', reason, ofPlan: true } });
if (problem) return fail(problem);

const done = resultsIn($.log);
const failed = done.find(({ result }) => result.error !== undefined);
if (failed) return fail('step `' + failed.call_id + '` failed: ' + failed.result.error);
const results = Object.fromEntries(done.map(({ call_id, result }) => [call_id, result.value]));
if (turn > turns.length) {
  const last = turns.at(-1).map(({ id }) => [id, results[id]]);
  return seal({ text: asText(last.length > 1 ? Object.fromEntries(last) : last[0][1]), calls: [] });
}

const lookUp = (path) => path.split('/').reduce((value, token) => {
  const key = token.replaceAll('~1', '/').replaceAll('~0', '~');
  if ((isRecord(value) || Array.isArray(value)) && Object.keys(value).includes(key)) return value[key];
  throw 'no result has `' + path + '`';
}, results);
const resolve = (value) => {
  if (Array.isArray(value)) return value.map(resolve);
  if (!isRecord(value)) return value;
  return typeof value.$ref === 'string' ? lookUp(value.$ref) : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(item)]));
};
try {
  const calls = turns[turn - 1].map((call) => ({ ...call, arguments: resolve(call.arguments) }));
  const deep = calls.find((call) => isTooDeep(call.arguments, config.maxDepth));
  return deep ? fail('the arguments of step `' + deep.id + '` are over ' + config.maxDepth + ' levels deep') : seal({ text: '', calls });
} catch (problem) {
  if (typeof problem !== 'string') throw problem;
  return fail(problem);
}
