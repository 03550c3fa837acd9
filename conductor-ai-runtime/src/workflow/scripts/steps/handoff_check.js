// INLINE. Who takes over in a swarm: whoever the speaker transferred to, or else the agent of the
// first rule that holds.

/** @import { Choice, Heard, Sealed } from '../records.js' */
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<Heard>, hasTurnsLeft: boolean, rules: Iterable<boolean | null> }} inputs
 * @param {{ names: string[], targets: string[] }} config
 * @returns {{ choice: Sealed<Choice>, again: boolean, handoff: boolean, active_agent: string }}
 *   The last two are for the server's UI.
 */
export function run({ record, hasTurnsLeft, rules }, { names, targets }) {
  const { speaker, transfer } = unseal(record);
  /** @type {string | undefined} */
  const next = transfer?.to ?? targets[Array.from(rules).indexOf(true)];
  const handoff = next !== undefined;
  return {
    choice: seal({ next }),
    again: handoff && hasTurnsLeft,
    handoff,
    active_agent: String(names.indexOf(next ?? speaker)),
  };
}
