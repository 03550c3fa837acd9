// INLINE. Says why a run has no answer: in words for the server's record, and sealed for a handle.

/** @import { End, Sealed } from '../records.js' */
import { guard } from '../lib/expose.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<{ end: End }> }} inputs
 * @returns {{ reason: string, end: Sealed<End> }}
 */
export function run({ record }) {
  const { end } = unseal(record);
  const how = end.kind.replace('_', ' ') + (end.guardrail ? ` by \`${end.guardrail}\`` : '');
  return { reason: guard(end.reason ? `${how}: ${end.reason}` : how), end: seal(end) };
}
