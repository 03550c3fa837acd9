// Reads and checks a plan. All of it is checked first, so that an invalid one runs nothing.

/** @import { Json, ToolCall } from '../records.js' */
import { isYes, wellFormed } from './admit.js';
import { isTooDeep } from './limits.js';
import { Problem } from './problem.js';
import { MAX_ARGUMENT_DEPTH, MAX_PLAN_STEPS } from './protocol.js';
import { asText, exactNumber, isObject, isRecord, mapValues } from './sealed.js';

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[-+.\de]*/gi;

/**
 * @param {string} _key
 * @param {Json} value
 * @returns {Json}
 */
function reviveWellFormed(_key, value) {
  if (typeof value === 'string') return wellFormed(value);
  return isObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [wellFormed(key), item]))
    : value;
}

/**
 * The JSON object in a planner's answer, with exact integers.
 * @param {string} answer
 * @returns {Json}
 */
export function parsePlan(answer) {
  const json = answer.slice(answer.indexOf('{'), answer.lastIndexOf('}') + 1);
  const exact = json.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) ? JSON.stringify(exactNumber(token)) : token,
  );
  try {
    return JSON.parse(exact, reviveWellFormed);
  } catch {
    throw new Problem('it is not JSON');
  }
}

/**
 * The path, if it stands for an earlier result.
 * @param {Json} value
 * @returns {string | undefined}
 */
function referenceIn(value) {
  return isRecord(value) && typeof value.$ref === 'string' ? value.$ref : undefined;
}

/**
 * The ids of the steps whose results it uses.
 * @param {Json} value
 * @returns {string[]}
 */
function stepsUsedBy(value) {
  const path = referenceIn(value);
  if (path !== undefined) return [path.split('/')[0]];
  return value !== null && typeof value === 'object' ? Object.values(value).flatMap(stepsUsedBy) : [];
}

/**
 * @param {Json} step
 * @param {ToolCall[]} earlier
 * @param {string[]} tools
 * @returns {ToolCall}
 */
function checkedCall(step, earlier, tools) {
  const { id, name = null, arguments: given } = isRecord(step) ? step : {};
  const args = given ?? {};
  if (typeof id !== 'string' || !/^[\w-]{1,64}$/.test(id) || earlier.some((call) => call.id === id)) {
    throw new Problem('each step needs an `id` of its own, of letters, digits, `_` or `-`');
  }
  if (typeof name !== 'string' || !tools.includes(name)) {
    throw new Problem(`step \`${id}\` calls ${asText(name)}, and the tools are ${tools.join(', ')}`);
  }
  if (!isRecord(args) || isTooDeep(args, MAX_ARGUMENT_DEPTH)) {
    throw new Problem(
      `the \`arguments\` of step \`${id}\` must be an object, at most ${MAX_ARGUMENT_DEPTH} levels deep`,
    );
  }
  return { id, name, arguments: args };
}

/**
 * The calls of each turn.
 * @param {Json} plan
 * @param {string[]} tools
 * @returns {ToolCall[][]}
 */
export function turnsOf(plan, tools) {
  const steps = isRecord(plan) && plan.steps;
  if (!Array.isArray(steps) || !steps.length || steps.length > MAX_PLAN_STEPS) {
    throw new Problem(`it must have 1 to ${MAX_PLAN_STEPS} \`steps\``);
  }
  /** @type {ToolCall[][]} */
  const turns = [];
  for (const step of steps) {
    const call = checkedCall(step, turns.flat(), tools);
    if (!turns.length || !(isRecord(step) && isYes(step.parallel))) turns.push([]);
    const finished = turns.slice(0, -1).flat();
    const early = stepsUsedBy(call.arguments).find((used) => !finished.some(({ id }) => id === used));
    if (early !== undefined) {
      throw new Problem(`step \`${call.id}\` uses the result of \`${early}\`, which has not run by then`);
    }
    turns[turns.length - 1].push(call);
  }
  return turns;
}

/**
 * @param {string} path A step's id, and then a JSON pointer.
 * @param {Json} results
 * @returns {Json}
 */
function lookUp(path, results) {
  return path.split('/').reduce((/** @type {Json} */ value, token) => {
    const key = token.replaceAll('~1', '/').replaceAll('~0', '~');
    const entry =
      (isRecord(value) || Array.isArray(value)) && Object.entries(value).find(([own]) => own === key);
    if (!entry) throw new Problem(`no result has \`${path}\``);
    return entry[1];
  }, results);
}

/**
 * Puts earlier results in place of the references to them.
 * @param {Json} value
 * @param {Json} results By the id of their step.
 * @returns {Json}
 */
export function withResults(value, results) {
  const path = referenceIn(value);
  if (path !== undefined) return lookUp(path, results);
  if (Array.isArray(value)) return value.map((item) => withResults(item, results));
  return isRecord(value) ? mapValues(value, (item) => withResults(item, results)) : value;
}
