// INLINE. What the fallback is told of a plan that did not work.

/** @import { Context, End, Entry, Member, PlanRecord, Sealed, TeamContext } from '../records.js' */
/** @import { Brief } from '../lib/member.js' */
import { resultsIn } from '../lib/log.js';
import { briefOf, firstContext, promptWithHistory } from '../lib/member.js';
import { asText, seal, unseal } from '../lib/sealed.js';

/**
 * @typedef {object} Inputs
 * @property {Sealed<{ end: End }>} record
 * @property {Sealed<Context>} context
 * @property {Sealed<PlanRecord>} plan
 * @property {Iterable<Sealed<Entry[]>>} log
 */

/**
 * @param {Inputs} inputs
 * @param {Member} member
 * @returns {Brief & { packed: Sealed<TeamContext> }}
 */
export function run(inputs, member) {
  const plan = unseal(inputs.plan);
  const context = firstContext({ ...plan, state: unseal(inputs.context).state });
  const done = resultsIn(inputs.log).map(
    ({ call_id, name, result }) => `${call_id} (${name}): ${asText(result)}`,
  );
  const lines = [`A plan for this did not work: ${unseal(inputs.record).end.reason}`];
  if (done.length) lines.push('These steps have run:', ...done);
  return {
    ...briefOf(member, `${promptWithHistory(plan)}\n\n${lines.join('\n')}`, context),
    packed: seal(context),
  };
}
