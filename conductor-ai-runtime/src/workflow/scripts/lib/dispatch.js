// Turns the calls of a turn into the tasks of a fork.

/** @import { Discovered, ForkedTask, JsonObject, Planned, Progress, Route, Sealed, TurnContext, TurnRecord } from '../records.js' */
/** @import { Order, TaskMakers } from './tasks.js' */
import { Problem, missingCredential, orOnProblem } from './problem.js';
import { CALL_STEP } from './protocol.js';
import { asText, isRecord, seal, unseal } from './sealed.js';
import { videoFinisher } from './tasks.js';

/**
 * @typedef {object} Inputs
 * @property {Sealed<TurnRecord>} record
 * @property {Sealed<TurnContext>} context
 * @property {Sealed<Discovered[]>} [catalog]
 * @property {Iterable<[string, string | null]>} [secrets] Those that the server's own requests need.
 */

/**
 * @typedef {object} Dispatched
 * @property {ForkedTask[]} dynamicTasks
 * @property {string} selector A path that selects those tasks.
 * @property {Sealed<(Planned | null)[]>} plan For each call, unless it has its result already.
 */

/**
 * @typedef {object} Abilities What a script includes for the kinds of tool that it is for.
 * @property {TaskMakers} makers
 * @property {(given: JsonObject, route: Route, call: Progress) => { args: JsonObject, parsed?: boolean }} restore
 */

/**
 * The routes by the names that the model knows. An MCP server stands for the tools that it has.
 * @param {Route[]} routes
 * @param {Discovered[]} catalog
 * @returns {Map<string, Route>}
 */
function offeredRoutes(routes, catalog) {
  const offered = new Map(
    routes.filter(({ kind }) => !kind.endsWith('mcp')).map((route) => [route.name, route]),
  );
  for (const { name, source, original, guide } of catalog) {
    const server = routes.find((route) => route.name === source);
    if (server) offered.set(name, { ...server, original, guide });
  }
  return offered;
}

/**
 * @param {Progress} call
 * @param {Map<string, Route>} routes
 * @param {string[]} unsetSecrets
 * @returns {Route}
 */
function routeOf({ name }, routes, unsetSecrets) {
  const route = routes.get(name);
  if (!route)
    throw new Problem(`There is no tool \`${name}\`. The tools are: ${[...routes.keys()].join(', ')}.`);
  const missing = route.credentials.find((credential) => unsetSecrets.includes(credential));
  if (missing) throw new Problem(missingCredential(missing));
  return route;
}

/**
 * With two names that no task has, the path always gives a list.
 * @param {ForkedTask[]} tasks
 * @returns {string}
 */
function selectorOf(tasks) {
  const names = ['-', '--', ...tasks.map((task) => task.taskReferenceName)];
  return `['${names.join("','")}'].['referenceTaskName','taskType','status','output','reasonForIncompletion']`;
}

/**
 * @param {Inputs} inputs
 * @param {Route[]} tools
 * @param {Abilities} abilities
 * @returns {Dispatched}
 */
export function dispatch(inputs, tools, { makers, restore }) {
  const { calls, end } = unseal(inputs.record);
  const context = unseal(inputs.context);
  const routes = offeredRoutes(tools, inputs.catalog ? unseal(inputs.catalog) : []);
  const unsetSecrets = Array.from(inputs.secrets ?? []).flatMap(([name, value]) => (value ? [] : [name]));
  /** @type {ForkedTask[]} */
  const dynamicTasks = [];

  /**
   * @param {Progress} call
   * @param {string} reference
   * @returns {Planned}
   */
  function start(call, reference) {
    const route = routeOf(call, routes, unsetSecrets);
    const given = isRecord(call.arguments) ? call.arguments : {};
    if (route.kind === 'transfer') {
      const { to } = /** @type {Route<'transfer'>} */ (route).options;
      return { call, transfer: { to, message: asText(given.message ?? '') } };
    }
    const { args, parsed } = restore(given, route, call);
    const task = /** @type {(order: Order) => ForkedTask} */ (makers[route.kind])({
      route,
      call,
      args,
      context,
    });
    task.inputParameters._agent_tool_name = call.name;
    dynamicTasks.push({ optional: true, retryCount: 0, ...task, taskReferenceName: reference });
    if (route.kind === 'video') dynamicTasks.push(videoFinisher(reference));
    return { call, reference, kind: route.kind, parsed };
  }

  const plan = calls.map((call, index) => {
    if (end || call.result) return null;
    // The model's own id may repeat, or hold anything.
    return orOnProblem(
      () => start(call, `${CALL_STEP}${context.turn}_${index}`),
      (error) => ({ error }),
    );
  });
  return { dynamicTasks, selector: selectorOf(dynamicTasks), plan: seal(plan) };
}
