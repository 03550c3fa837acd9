// INLINE. The context after a stage of a sequential team.

/** @import { Heard, Sealed, TeamContext } from '../records.js' */
import { contextAfter } from '../lib/member.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<Heard>, context: Sealed<TeamContext>, packed?: Sealed<TeamContext> | null }} inputs
 * @returns {{ context: Sealed<TeamContext> }}
 */
export function run({ record, context, packed }) {
  return { context: seal(contextAfter(unseal(context), unseal(record), packed)) };
}
