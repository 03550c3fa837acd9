// Gives each call of a turn its result. It is read from the call's own task, since the join drops
// the reason for a failure.

/** @import { End, Foreign, JsonObject, OnDeadline, OwnOutcome, Planned, Sealed, TurnRecord } from '../records.js' */
/** @import { OutputReaders } from './outputs.js' */
import { admit } from './admit.js';
import { PAST_DEADLINE, UNANSWERED, hasExpired } from './deadline.js';
import { withinLimits } from './limits.js';
import { explainMcpFailure } from './outputs.js';
import { MAX_INLINE_BYTES, NO_ROOM } from './protocol.js';
import { asText, seal, unseal } from './sealed.js';
import { storedSize } from './size.js';

/**
 * @typedef {object} EndedTask
 * @property {string} referenceTaskName
 * @property {string} taskType
 * @property {string} status
 * @property {JsonObject | null} [output]
 * @property {string | null} reasonForIncompletion
 */

/**
 * @typedef {object} Inputs
 * @property {Sealed<TurnRecord>} record
 * @property {Sealed<(Planned | null)[]>} plan
 * @property {number} room
 * @property {Foreign<EndedTask[] | null>} tasks Those of other tools, and then those of our worker's.
 * @property {Foreign<JsonObject[] | null>} outputs Of the first.
 * @property {Foreign<JsonObject[] | null>} own Of the second, without the results that they hold.
 */

/**
 * @typedef {object} Config
 * @property {boolean} seesImages Whether the model is hosted.
 * @property {boolean} hasHook Whether a worker's task follows, which needs the arguments.
 * @property {OnDeadline | null} [onDeadline]
 */

/**
 * @param {EndedTask | undefined} task
 * @returns {boolean}
 */
function isUnanswered(task) {
  return (
    /^(HUMAN|PULL_WORKFLOW_MESSAGES)$/.test(String(task?.taskType)) && hasExpired(task?.reasonForIncompletion)
  );
}

/**
 * @param {EndedTask | undefined} task
 * @returns {string}
 */
function failureOf(task) {
  if (isUnanswered(task)) return UNANSWERED;
  const { error, response, end } = task?.output ?? {};
  if (typeof end === 'string' && task?.taskType === 'SUB_WORKFLOW') {
    const { kind, reason } = unseal(/** @type {Sealed<End>} */ (end));
    return `The agent gave no answer (${kind.replace('_', ' ')}). ${reason ?? ''}`;
  }
  const reason = error ?? (typeof response === 'string' ? response : task?.reasonForIncompletion);
  return asText(reason ?? 'The tool failed, and gave no reason.');
}

/**
 * @param {Planned} planned
 * @param {EndedTask[]} tasks
 * @param {OutputReaders} readers
 * @param {boolean} seesImages
 * @returns {OwnOutcome}
 */
function outcomeOf({ reference, kind, error, messages }, tasks, readers, seesImages) {
  if (error) return { result: { error } };
  if (messages) return { result: withinLimits({ value: { messages } }) };
  // In a loop, the server adds the turn to each name.
  const task = tasks.find(({ referenceTaskName }) => referenceTaskName.split('__')[0] === reference);
  const read = kind && readers[kind];
  if (!read || task?.status !== 'COMPLETED') {
    const reason = failureOf(task);
    return { result: withinLimits({ error: kind === 'mcp' ? explainMcpFailure(reason) : reason }) };
  }
  const own = kind === 'local' && task.output?._agent_outcome;
  if (own) return unseal(/** @type {Sealed<OwnOutcome>} */ (own));
  const { changes, ...result } = read(task.output ?? {}, seesImages);
  return { result: withinLimits(result), changes: changes && [changes] };
}

/**
 * @param {Inputs} inputs
 * @param {OutputReaders} readers
 * @param {Config} config
 * @returns {Sealed<TurnRecord>}
 */
export function collectResults(inputs, readers, { seesImages, hasHook, onDeadline }) {
  const record = unseal(inputs.record);
  const outputs = [...(admit(inputs.outputs) ?? []), ...(admit(inputs.own) ?? [])];
  const tasks = (admit(inputs.tasks) ?? []).map((task, index) => ({ ...task, output: outputs[index] }));
  const plan = unseal(inputs.plan);
  const outcomes = plan.map((planned) => planned && outcomeOf(planned, tasks, readers, seesImages));
  const inJoin = outcomes.reduce((sum, outcome) => sum + (outcome?.bytes ?? 0), storedSize(seal(outputs)));
  let room = inputs.room - inJoin;
  record.changes ??= [];
  if (onDeadline === 'end' && tasks.some(isUnanswered)) record.end ??= PAST_DEADLINE;
  for (const [index, call] of record.calls.entries()) {
    const [planned, outcome] = [plan[index], outcomes[index]];
    if (planned?.transfer) {
      // Of several transfers, the first counts.
      record.transfer ??= planned.transfer;
      call.result = { value: `${record.transfer.to} takes over.` };
    } else if (outcome) {
      // This step's output has it twice, and the hook's and that of `settle` once.
      const cost = storedSize(seal(outcome)) * (hasHook ? 4 : 3);
      const { changes = [], ...kept } =
        cost <= Math.max(room, MAX_INLINE_BYTES) ? outcome : { result: { error: NO_ROOM } };
      if (kept.result?.error !== NO_ROOM) room -= cost;
      Object.assign(call, kept);
      record.changes.push(...changes);
    }
    if (planned?.messages) record.taken = (record.taken ?? 0) + planned.messages.length;
    if (!hasHook) call.arguments = null;
  }
  return seal({ ...record, room });
}
