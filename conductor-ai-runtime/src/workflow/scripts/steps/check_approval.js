// INLINE. Whether a turn's calls need approval, and what the approver is shown: the calls as they will run.

/** @import { Discovered, Sealed, TurnRecord } from '../records.js' */
import { expose } from '../lib/expose.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<TurnRecord>, catalog?: Sealed<Discovered[]> }} inputs
 * @param {{ always: string[] }} config The tools that always need it.
 * @returns {{ isNeeded: boolean, calls?: unknown, wait?: string }}
 */
export function run(inputs, { always }) {
  const { calls, end } = unseal(inputs.record);
  const catalog = inputs.catalog ? unseal(inputs.catalog) : [];
  const pending = end ? [] : calls.filter((call) => !call.result);
  const tools = pending.map(({ name }) => catalog.find((found) => found.name === name)?.source ?? name);
  const reasons = pending.flatMap((call) => call.review ?? []);
  if (!reasons.length && !tools.some((tool) => always.includes(tool))) return { isNeeded: false };
  return {
    isNeeded: true,
    calls: expose(
      pending.map((call) => ({
        name: call.name,
        taskReferenceName: call.id,
        inputParameters: call.arguments,
      })),
    ),
    wait: seal({ kind: 'approval', calls: pending, reasons }),
  };
}
