// INLINE. Ends the run if a secret is not set, since the server would send a header without it.

/** @import { Sealed, TurnRecord } from '../records.js' */
import { failed } from '../lib/problem.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<TurnRecord>, secrets: Iterable<[string, string | null]> }} inputs
 * @returns {{ record: Sealed<TurnRecord> }}
 */
export function run(inputs) {
  const record = unseal(inputs.record);
  const [missing] = Array.from(inputs.secrets).find(([, value]) => !value) ?? [];
  if (missing)
    record.end = failed(`the credential \`${missing}\` is missing; add it to the server's secrets`);
  return { record: seal(record) };
}
