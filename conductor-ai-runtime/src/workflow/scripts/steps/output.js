// INLINE. Writes the run's output, when its last turn has not: a later step may have changed the
// answer, or a leg has given it.

/** @import { Context, Sealed, TurnRecord } from '../records.js' */
/** @import { Output } from '../lib/output.js' */
import { outputOf } from '../lib/output.js';
import { unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<TurnRecord>, context: Sealed<Context>, execution: string }} inputs
 * @param {{ name: string }} config
 * @returns {{ output: Output }}
 */
export function run({ record, context, execution }, { name }) {
  return { output: outputOf(unseal(record), unseal(context), { speaker: name, execution }) };
}
