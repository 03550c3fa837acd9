// SWITCH. Reads whom a person has picked.

/** @import { Choice, Foreign, JsonObject, Sealed } from '../records.js' */
import { admit } from '../lib/admit.js';
import { PAST_DEADLINE, hasExpired } from '../lib/deadline.js';
import { seal } from '../lib/sealed.js';

/**
 * @param {{ output: Foreign<JsonObject>, failure?: string | null }} inputs
 * @param {{ names: string[] }} config
 * @returns {Sealed<Choice>}
 */
export function run({ output, failure }, { names }) {
  if (hasExpired(failure)) return seal({ end: PAST_DEADLINE });
  const { selected } = admit(output);
  const next = names.find((name) => name === selected);
  /** @type {Choice} */
  const choice = next
    ? { next }
    : { end: { kind: 'failed', reason: `the next speaker must be one of ${names.join(', ')}` } };
  return seal(choice);
}
