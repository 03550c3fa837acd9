// SWITCH. Turns the plan that the caller gave, or else the planner's answer, into the calls of each turn.

/** @import { Heard, PlanRecord, Sealed, StartRecord, TeamContext } from '../records.js' */
import { parsePlan, turnsOf } from '../lib/plan.js';
import { failed, orOnProblem } from '../lib/problem.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<StartRecord>, heard: Sealed<Heard>, packed?: Sealed<TeamContext> | null }} inputs
 *   The last two are the planner's, if it was asked.
 * @param {{ known: string[] }} config The names of the tools that need no discovery.
 * @returns {Sealed<PlanRecord>}
 */
export function run(inputs, { known }) {
  const { plan, offered, ...record } = unseal(inputs.record);
  delete record.catalog;
  const tools = offered?.map(({ name }) => name) ?? known;
  const { state } = inputs.packed ? unseal(inputs.packed) : record;
  const planned = orOnProblem(
    /** @returns {Pick<PlanRecord, 'turns' | 'failure'>} */
    () => ({ turns: turnsOf(plan ?? parsePlan(unseal(inputs.heard).text), tools) }),
    (problem) => ({
      turns: [],
      failure: { ...failed(`the plan is invalid: ${problem}`), ofPlan: true },
    }),
  );
  return seal({ ...record, state, ...planned });
}
