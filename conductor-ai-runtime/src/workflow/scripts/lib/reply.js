// Reads the text and the calls in the output of a model's task.

/** @import { Json, ModelOutput, ModelSaid, Progress } from '../records.js' */
import { CALL_STEP } from './protocol.js';
import { asText } from './sealed.js';

/**
 * The output of the last attempt at a call. Later steps may hold those of an earlier turn.
 * @param {ModelSaid} said
 * @returns {ModelOutput}
 */
export function lastOutput({ attempts = [] }) {
  return attempts.filter(({ output, turn }) => output && turn === attempts[0].turn).pop()?.output ?? {};
}

/**
 * The server has parsed a reply that is a JSON object, and made a list of one that has several parts.
 * @param {Json | undefined} result
 * @returns {string}
 */
export function replyText(result) {
  return (Array.isArray(result) ? result : [result ?? '']).map(asText).join('\n');
}

/**
 * @param {ModelOutput} output
 * @param {number} turn
 * @returns {Progress[]}
 */
export function replyCalls({ toolCalls }, turn) {
  return (toolCalls ?? []).map(({ taskReferenceName, name, inputParameters }, index) => {
    const args = { ...inputParameters };
    // The server puts the tool's name there.
    delete args.method;
    return { id: taskReferenceName || `${CALL_STEP}${turn}_${index}`, name: name ?? '', arguments: args };
  });
}
