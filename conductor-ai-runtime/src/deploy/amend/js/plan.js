const { offered = config.tools, catalog, plan: given, ...record } = JSON.parse($.record);
const planner = given ? null : admit($.planner);
const state = planner ? stateOf(planner.context) : record.state;

const parse = (answer) => {
  const json = answer.slice(answer.indexOf('{'), answer.lastIndexOf('}') + 1);
  const tag = (token) => (/^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? seal({ [NUMBER_TAG]: token }) : token);
  const mend = (_, value) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [admit(key), item])) : typeof value === 'string' ? admit(value) : value;
  try {
    return JSON.parse(json.replace(/"(?:[^"\\]|\\.)*"|-?\d[-+.\de]*/gi, tag), mend);
  } catch {
    throw 'it is not JSON';
  }
};
const references = (value) =>
  typeof value?.$ref === 'string' ? [value.$ref.split('/')[0]] : Object.values(typeof value === 'object' ? value ?? {} : {}).flatMap(references);

// The calls of each turn. All of the plan is checked first, so that an invalid one runs nothing.
const toTurns = ({ steps }) => {
  if (!Array.isArray(steps) || !steps.length || steps.length > config.maxSteps) throw 'it must have 1 to ' + config.maxSteps + ' `steps`';
  const turns = [];
  const has = (calls, id) => calls.some((call) => call.id === id);
  for (const step of steps) {
    const { id, name, parallel } = step ?? {};
    const args = step?.arguments ?? {};
    if (typeof id !== 'string' || !/^[\w-]{1,64}$/.test(id) || has(turns.flat(), id)) throw 'each step needs an `id` of its own, of letters, digits, `_` or `-`';
    if (!offered.some((tool) => tool.name === name)) throw 'step `' + id + '` calls ' + asText(name ?? null) + ', and the tools are ' + offered.map((tool) => tool.name).join(', ');
    if (!isRecord(args) || isTooDeep(args, config.maxDepth)) throw 'the `arguments` of step `' + id + '` must be an object, at most ' + config.maxDepth + ' levels deep';
    if (!isYes(parallel) || !turns.length) turns.push([]);
    const early = references(args).find((other) => !has(turns.slice(0, -1).flat(), other));
    if (early !== undefined) throw 'step `' + id + '` uses the result of `' + early + '`, which has not run by then';
    turns.at(-1).push({ id, name, arguments: args });
  }
  return turns;
};
try {
  return seal({ ...record, state, turns: toTurns(given ?? parse(fromInert(planner.result))) });
} catch (problem) {
  if (typeof problem !== 'string') throw problem;
  return seal({ ...record, state, problem: 'the plan is invalid: ' + problem });
}
