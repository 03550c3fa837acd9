// The task that runs a call, for each kind of tool.

/** @import { Context, ForkedTask, JsonObject, Progress, Route, ToolKind } from '../records.js' */
import { expose, guardForFork } from './expose.js';
import { httpRequest } from './http.js';
import { toInert } from './inert.js';
import {
  EXTRAS,
  FINISH_VIDEO,
  FIRST_FORMAT,
  FORKED_CALL,
  FORMAT,
  NO_LEASE,
  REDELIVERIES,
} from './protocol.js';
import { seal } from './sealed.js';

/** The server counts a failure and a lost worker alike. This is its own number for both. */
const EXTERNAL_RETRIES = 2;

/**
 * @template {ToolKind} [Kind=ToolKind]
 * @typedef {object} Order
 * @property {Route<Kind>} route
 * @property {Progress} call
 * @property {JsonObject} args
 * @property {Context} context
 * @property {number} [share] The most bytes that its task may hold. Without it, the task gives its result as it is.
 * @property {number[]} [after] The calls that must end before it begins.
 */

/** @typedef {{ [Kind in ToolKind]?: (order: Order<Kind>) => ForkedTask }} TaskMakers */

/**
 * @param {object} inputs
 * @returns {ForkedTask['inputParameters']}
 */
function exposed(inputs) {
  return /** @type {ForkedTask['inputParameters']} */ (expose(inputs, guardForFork));
}

/**
 * @param {Order} order
 * @param {boolean} decoded
 * @returns {ForkedTask}
 */
function workerTask({ route, call, args, context: { session, state, leg, origin }, share, after }, decoded) {
  const { credentials } = route;
  const info = {
    // An older worker would not wait.
    format: after ? FORMAT : FIRST_FORMAT,
    session,
    state,
    leg,
    origin,
    id: call.id,
    credentials,
    decoded,
    share,
    after,
  };
  const inputParameters = { ...exposed(args), _agent_call: seal(info) };
  return { name: route.name, type: 'SIMPLE', description: FORKED_CALL, inputParameters };
}

/**
 * @param {Order} order
 * @returns {ForkedTask}
 */
export function localTask(order) {
  return { ...workerTask(order, order.call.decoded === true), retryCount: REDELIVERIES };
}

/**
 * @param {Order<'external'>} order
 * @returns {ForkedTask}
 */
function externalTask(order) {
  const task = workerTask({ ...order, share: undefined }, true);
  task.inputParameters._agent_state = exposed(order.context.state);
  return { ...task, retryCount: EXTERNAL_RETRIES };
}

/**
 * @param {Order<'hosted_mcp'>} order
 * @returns {ForkedTask}
 */
function hostedMcpTask(order) {
  const args = { tool: order.route.original ?? '', arguments: order.args };
  return localTask({ ...order, args, share: undefined });
}

/**
 * @param {Order<'mcp'>} order
 * @returns {ForkedTask}
 */
function mcpTask({ route, args }) {
  const inputParameters = { ...route.options, ...exposed({ method: route.original, arguments: args }) };
  return { name: 'call_mcp_tool', type: 'CALL_MCP_TOOL', inputParameters };
}

/**
 * @param {Order<'http'>} order
 * @returns {ForkedTask}
 */
function httpTask({ route, args }) {
  return {
    name: route.name,
    type: 'HTTP',
    inputParameters: { http_request: httpRequest(route.options, args) },
  };
}

/**
 * @param {Order<'human'>} order
 * @returns {ForkedTask}
 */
function humanTask({ route, call, args }) {
  const inputParameters = {
    __humanTaskDefinition: { assignmentCompletionStrategy: 'LEAVE_OPEN', displayName: route.name },
    question: expose(args.question, guardForFork),
    wait: seal({ kind: 'question', call: { id: call.id, name: call.name, arguments: args } }),
    response_schema: { type: 'object', properties: { response: { type: 'string' } } },
  };
  return { name: route.name, type: 'HUMAN', optional: false, taskDefinition: NO_LEASE, inputParameters };
}

/**
 * Tells one of our own agents where its live text and its spans go.
 * @param {Context} context
 * @param {boolean} isHidden
 * @returns {JsonObject}
 */
function extrasOf({ origin }, isHidden) {
  return {
    [EXTRAS]: seal({ history: [], origin: origin && { ...origin, isHidden: origin.isHidden || isHidden } }),
  };
}

/**
 * @param {Order<'agent' | 'foreign_agent'>} order
 * @returns {ForkedTask}
 */
function agentTask({ route, args, context }) {
  const { name, version } = route.options;
  const protect = route.kind === 'foreign_agent' ? toInert : guardForFork;
  const inputParameters = {
    prompt: expose(args.request, protect),
    session_id: protect(context.session ?? ''),
    ...('isHidden' in route.options && { context: extrasOf(context, route.options.isHidden) }),
  };
  return {
    name,
    type: 'SUB_WORKFLOW',
    subWorkflowParam: { name, version },
    taskDefinition: NO_LEASE,
    inputParameters,
  };
}

/**
 * `build()` has made sure that no parameter is named like a setting that the model must not change.
 * @param {Order<'messages' | 'index' | 'search' | 'media' | 'video'>} order
 * @returns {ForkedTask}
 */
function serverTask({ route, args }) {
  const { name, type, settings } = route.options;
  return {
    name,
    type,
    ...(route.kind === 'messages' && { optional: false, taskDefinition: NO_LEASE }),
    inputParameters: exposed({ ...settings, ...args }),
  };
}

/**
 * Stands beside a video's task, which the server never ends.
 * @param {string} video That task's reference.
 * @returns {ForkedTask}
 */
export function videoFinisher(video) {
  return {
    name: FINISH_VIDEO,
    type: 'SIMPLE',
    taskReferenceName: `${video}_finish`,
    inputParameters: { video },
  };
}

/** @type {TaskMakers} */
export const ALL_TASK_MAKERS = {
  local: localTask,
  external: externalTask,
  hosted_mcp: hostedMcpTask,
  mcp: mcpTask,
  http: httpTask,
  human: humanTask,
  agent: agentTask,
  foreign_agent: agentTask,
  messages: serverTask,
  index: serverTask,
  search: serverTask,
  media: serverTask,
  video: serverTask,
};
