// Turns the calls of a turn into the tasks of a fork.

/** @import { Discovered, ForkedTask, JsonObject, Planned, Pool, Progress, Route, Sealed, TurnContext, TurnRecord } from '../records.js' */
/** @import { Order, TaskMakers } from './tasks.js' */
import { guardForFork } from './expose.js';
import { selectHeld, selectTasks } from './held.js';
import { Problem, missingCredential, orOnProblem } from './problem.js';
import { CALL_STEP, MAX_PAYLOAD_BYTES, SEARCH_TOOL } from './protocol.js';
import { asText, isRecord, seal, unseal } from './sealed.js';
import { storedSize } from './size.js';
import { videoFinisher } from './tasks.js';

/** What the loop holds of any call, beside its arguments, its result and the state. */
const BYTES_PER_CALL = 1500;
/** What is kept free for the results, however many calls there are. */
const MIN_ROOM = 100000;

/**
 * @typedef {object} Inputs
 * @property {Sealed<TurnRecord>} record
 * @property {Sealed<TurnContext>} context
 * @property {Sealed<Discovered[]>} [catalog]
 * @property {Iterable<[string, string | null]>} [secrets] Those that the server's own requests need.
 * @property {number | null} [spent] The bytes that the loop holds of a hook's messages.
 */

/**
 * @typedef {object} Dispatched
 * @property {ForkedTask[]} dynamicTasks
 * @property {ForkedTask[]} rejoin One more join for those, since only a forked one can be told their names.
 * @property {{ [Part in 'tasks' | 'outputs' | 'own' | 'held' | 'statuses']: string }} paths To the inputs of later steps.
 * @property {number} room The bytes that the loop has left for the results.
 * @property {Sealed<(Planned | null)[]>} plan For each call, unless it has its result already.
 */

/**
 * @typedef {object} Abilities What a script includes for the kinds of tool that it is for.
 * @property {TaskMakers} makers
 * @property {(given: JsonObject, route: Route, call: Progress) => { args: JsonObject, parsed?: boolean }} restore
 */

/**
 * @typedef {object} Config
 * @property {Route[]} routes
 * @property {Pool} [pool]
 * @property {number} copies How often the loop holds the reply.
 * @property {JsonObject | null} [deadline] The fields of a wait that ends by itself.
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
 * Any other name may be that of a tool that is loaded on demand, which our worker knows.
 * @param {string} name
 * @param {Pool} pool
 * @returns {Route}
 */
function pooledRoute(name, { task, credentials, listed, sequential, isChecked, discovered }) {
  // The server fills this in when it forks, so that this step need not hold the list.
  const reference = name === SEARCH_TOOL && discovered ? ['$', '{', discovered, '}'].join('') : null;
  return {
    name: task,
    kind: 'local',
    options: undefined,
    guide: null,
    credentials,
    isChecked,
    isSequential: sequential.includes(name),
    isNeverHeld: name === SEARCH_TOOL,
    inputs: { _agent_is_listed: listed.includes(name), _agent_discovered: reference },
  };
}

/**
 * @param {Progress} call
 * @param {Map<string, Route>} routes
 * @param {Pool | undefined} pool
 * @param {string[]} unsetSecrets
 * @returns {Route}
 */
function routeOf({ name }, routes, pool, unsetSecrets) {
  const route = routes.get(name) ?? (pool && pooledRoute(name, pool));
  if (!route)
    throw new Problem(`There is no tool \`${name}\`. The tools are: ${[...routes.keys()].join(', ')}.`);
  const missing = route.credentials.find((credential) => unsetSecrets.includes(credential));
  if (missing) throw new Problem(missingCredential(missing));
  return route;
}

/**
 * @param {(Planned | null)[]} plan
 * @returns {Dispatched['paths']}
 */
function pathsOf(plan) {
  const references = (/** @type {boolean} */ isOwn) =>
    plan.flatMap((planned) =>
      planned?.reference && (planned.kind === 'local') === isOwn ? [planned.reference] : [],
    );
  const [own, others] = [references(true), references(false)];
  return {
    tasks: `${selectTasks([...others, ...own])}.['referenceTaskName','taskType','status','reasonForIncompletion']`,
    outputs: `${selectTasks(others)}.output`,
    own: `${selectTasks(own)}.output.['result','error','_state_updates','_state_removals','_agent_outcome']`,
    held: selectHeld(own),
    statuses: `${selectTasks([...others, ...own])}.status`,
  };
}

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @param {Abilities} abilities
 * @returns {Dispatched}
 */
export function dispatch(inputs, config, { makers, restore }) {
  const { calls, end, isEdited } = unseal(inputs.record);
  const context = unseal(inputs.context);
  const routes = offeredRoutes(config.routes, inputs.catalog ? unseal(inputs.catalog) : []);
  const copies = config.copies + (isEdited ? 2 : 0);
  const used = context.stored.loop + (inputs.spent ?? 0) + copies * storedSize(inputs.record);
  // Each task is given the state, and another worker's in two forms.
  const forms = calls.some(({ name }) => routes.get(name)?.kind === 'external') ? 2 : 1;
  const bytesPerCall = BYTES_PER_CALL + forms * storedSize(seal(context.state));
  const most = Math.max(1, Math.floor((MAX_PAYLOAD_BYTES - used - MIN_ROOM) / bytesPerCall) - 1);
  const count = Math.min(most, calls.filter((call) => !call.result).length);
  const room = MAX_PAYLOAD_BYTES - used - (count + 1) * bytesPerCall;
  // The join holds all the results, so no later step could refuse one in time.
  const share = Math.max(0, Math.floor(room / count));
  let started = 0;
  const inbox = [...(context.inbox ?? [])];
  const unsetSecrets = Array.from(inputs.secrets ?? []).flatMap(([name, value]) => (value ? [] : [name]));
  /** @type {ForkedTask[]} */
  const dynamicTasks = [];
  /** @type {number[]} */
  const sequential = [];

  /**
   * @param {Progress} call
   * @param {number} index
   * @returns {Planned}
   */
  function start(call, index) {
    // The model's own id may repeat, or hold anything.
    const reference = `${CALL_STEP}${context.turn}_${index}`;
    const route = routeOf(call, routes, config.pool, unsetSecrets);
    const given = isRecord(call.arguments) ? call.arguments : {};
    if (route.kind === 'transfer') {
      const { to } = /** @type {Route<'transfer'>} */ (route).options;
      return { call, transfer: { to, message: asText(given.message ?? '') } };
    }
    const { args, parsed } = restore(given, route, call);
    if (route.kind === 'messages' && inbox.length) {
      const { batchSize = 1 } = /** @type {Route<'messages'>} */ (route).options.settings;
      return { call, messages: inbox.splice(0, Number(batchSize)) };
    }
    if (++started > most) throw new Problem(`This turn has room for ${most} calls. Make fewer at a time.`);
    const after = route.isSequential && sequential.length ? [...sequential] : undefined;
    const order = { route, call, args, context, share: route.isNeverHeld ? undefined : share, after };
    const task = /** @type {(order: Order) => ForkedTask} */ (makers[route.kind])(order);
    Object.assign(task.inputParameters, route.inputs, { _agent_tool_name: guardForFork(call.name) });
    if (route.isSequential) sequential.push(index);
    const deadline = (route.kind === 'human' || route.kind === 'messages') && config.deadline;
    dynamicTasks.push({ optional: true, retryCount: 0, ...task, ...deadline, taskReferenceName: reference });
    if (route.kind === 'video') dynamicTasks.push(videoFinisher(reference));
    return { call, reference, kind: route.kind, parsed, isFinal: !route.isChecked && !deadline };
  }

  const plan = calls.map((call, index) => {
    if (end || call.result) return null;
    return orOnProblem(
      () => start(call, index),
      (error) => ({ error }),
    );
  });
  const joinOn = plan.flatMap((planned) => planned?.reference ?? []);
  const rejoin = [
    {
      // No tool may have this name, so none lends it a lease.
      name: 'JOIN',
      taskReferenceName: `rejoin_${context.turn}`,
      type: 'JOIN',
      joinOn,
      inputParameters: {},
    },
  ];
  return { dynamicTasks, rejoin, paths: pathsOf(plan), room, plan: seal(plan) };
}
