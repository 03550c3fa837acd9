// INLINE. The answer of a team that has a fallback: that member's if it was asked, or else the plan's.

/** @import { Context, Heard, Sealed, TeamContext, TurnRecord } from '../records.js' */
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<TurnRecord>, context: Sealed<Context>, heard: Sealed<Heard> | null, packed?: Sealed<TeamContext> | null }} inputs
 * @returns {{ record: Sealed<TurnRecord>, context: Sealed<Context> }}
 */
export function run({ record, context, heard, packed }) {
  if (!heard) return { record, context };
  /** @type {TurnRecord} */
  const answer = { text: unseal(heard).text, calls: [] };
  return {
    record: seal(answer),
    context: packed ? seal({ ...unseal(context), state: unseal(packed).state }) : context,
  };
}
