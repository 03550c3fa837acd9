// Gives each call of a turn its result. It is read from the call's own task, since the join drops
// the reason for a failure.

/** @import { End, Foreign, JsonObject, Planned, Sealed, TurnRecord } from '../records.js' */
/** @import { Outcome, OutputReaders } from './outputs.js' */
import { admit } from './admit.js';
import { withinLimits } from './limits.js';
import { asText, seal, unseal } from './sealed.js';

/**
 * @typedef {object} EndedTask
 * @property {string} referenceTaskName
 * @property {string} taskType
 * @property {string} status
 * @property {JsonObject | null} output
 * @property {string | null} reasonForIncompletion
 */

/**
 * @typedef {object} Inputs
 * @property {Sealed<TurnRecord>} record
 * @property {Sealed<(Planned | null)[]>} plan
 * @property {Foreign<EndedTask[] | null>} tasks
 */

/**
 * @param {EndedTask | undefined} task
 * @returns {string}
 */
function failureOf(task) {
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
 * @returns {Outcome}
 */
function outcomeOf({ reference, kind, error }, tasks, readers, seesImages) {
  if (error) return { error };
  // In a loop, the server adds the turn to each name.
  const task = tasks.find(({ referenceTaskName }) => referenceTaskName.split('__')[0] === reference);
  const read = kind && readers[kind];
  return read && task?.status === 'COMPLETED'
    ? read(task.output ?? {}, seesImages)
    : { error: failureOf(task) };
}

/**
 * @param {Inputs} inputs
 * @param {OutputReaders} readers
 * @param {boolean} seesImages Whether the model is hosted.
 * @returns {Sealed<TurnRecord>}
 */
export function collectResults(inputs, readers, seesImages = false) {
  const record = unseal(inputs.record);
  const tasks = admit(inputs.tasks) ?? [];
  record.changes = [];
  for (const [index, planned] of unseal(inputs.plan).entries()) {
    if (planned?.transfer) {
      // Of several transfers, the first counts.
      record.transfer ??= planned.transfer;
      record.calls[index].result = { value: `${record.transfer.to} takes over.` };
    } else if (planned) {
      const { changes, ...result } = outcomeOf(planned, tasks, readers, seesImages);
      record.calls[index].result = withinLimits(result);
      if (changes) record.changes.push(changes);
    }
  }
  return seal(record);
}
