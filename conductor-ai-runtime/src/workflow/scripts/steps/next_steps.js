// SWITCH. Stands in place of the model: gives the plan's next calls, or its answer once all have run.

/** @import { Entry, PlanRecord, Returned, Sealed, ToolCall, TurnContext, TurnRecord } from '../records.js' */
import { isTooDeep } from '../lib/limits.js';
import { resultsIn } from '../lib/log.js';
import { withResults } from '../lib/plan.js';
import { Problem, failed, orOnProblem } from '../lib/problem.js';
import { MAX_ARGUMENT_DEPTH } from '../lib/protocol.js';
import { asText, seal, unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';

/**
 * @param {ToolCall[][]} turns
 * @param {number} turn
 * @param {Returned[]} done
 * @param {number} maxBytes
 * @returns {TurnRecord}
 */
function nextRecord(turns, turn, done, maxBytes) {
  const broken = done.find(({ result }) => result.error !== undefined);
  if (broken) throw new Problem(`step \`${broken.call_id}\` failed: ${broken.result.error}`);
  const results = Object.fromEntries(done.map(({ call_id, result }) => [call_id, result.value ?? null]));
  if (turn > turns.length) {
    const last = turns[turns.length - 1].map(({ id }) => [id, results[id]]);
    return { text: asText(last.length > 1 ? Object.fromEntries(last) : last[0][1]), calls: [] };
  }
  const calls = turns[turn - 1].map((call) => ({ ...call, arguments: withResults(call.arguments, results) }));
  const deep = calls.find((call) => isTooDeep(call.arguments, MAX_ARGUMENT_DEPTH));
  if (deep)
    throw new Problem(`the arguments of step \`${deep.id}\` are over ${MAX_ARGUMENT_DEPTH} levels deep`);
  if (storedSize(seal(calls)) > maxBytes)
    throw new Problem(
      `the arguments of step \`${calls[0].id}\` and those beside it are over ${maxBytes} bytes`,
    );
  return { text: '', calls };
}

/**
 * @param {{ record: Sealed<PlanRecord>, context: Sealed<TurnContext>, log: Iterable<Sealed<Entry[]>> }} inputs
 * @param {{ maxBytes: number }} config
 * @returns {Sealed<TurnRecord>}
 */
export function run({ record, context, log }, { maxBytes }) {
  const { turns, failure } = unseal(record);
  const next = orOnProblem(
    () =>
      failure
        ? { text: '', calls: [], end: failure }
        : nextRecord(turns, unseal(context).turn, resultsIn(log), maxBytes),
    (reason) => ({ text: '', calls: [], end: { ...failed(reason), ofPlan: true } }),
  );
  return seal(next);
}
