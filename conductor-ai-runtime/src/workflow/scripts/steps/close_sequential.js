// INLINE. The answer of a sequential team: that of the last stage that ran.

/** @import { Heard, Sealed, TeamContext, TurnRecord } from '../records.js' */
import { answersOf } from '../lib/member.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ heard: Iterable<Sealed<Heard> | null>, contexts: Iterable<Sealed<TeamContext> | null> }} inputs
 *   The contexts are those of the stages at which it may end. Null stands for a stage that did not run.
 * @returns {{ record: Sealed<TurnRecord>, context: Sealed<TeamContext>, answers: string }}
 */
export function run(inputs) {
  const heard = Array.from(inputs.heard).flatMap((record) => (record ? [unseal(record)] : []));
  const contexts = Array.from(inputs.contexts).flatMap((context) => (context ? [context] : []));
  /** @type {TurnRecord} */
  const record = { text: heard[heard.length - 1].text, calls: [] };
  return { record: seal(record), context: contexts[contexts.length - 1], answers: seal(answersOf(heard)) };
}
