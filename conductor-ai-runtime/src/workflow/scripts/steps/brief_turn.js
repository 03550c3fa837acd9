// INLINE. What the member whose turn it is is asked.

/** @import { Choice, Member, Sealed, TeamContext } from '../records.js' */
/** @import { Brief } from '../lib/member.js' */
/** @import { Transcript } from '../lib/transcript.js' */
import { briefOf } from '../lib/member.js';
import { DONE } from '../lib/protocol.js';
import { unseal } from '../lib/sealed.js';
import { joined, linesOfChoice } from '../lib/transcript.js';

/**
 * @param {{ transcript: Transcript, context: Sealed<TeamContext>, choice: Sealed<Choice> | null }} inputs
 *   A swarm has no choice before its first turn.
 * @param {Member[]} members
 * @returns {Brief | { speaker: string, step: string }}
 */
export function run(inputs, members) {
  const choice = inputs.choice ? unseal(inputs.choice) : { next: members[0].name };
  const member = members.find(({ name }) => name === choice.next);
  // No case and no step has this name.
  if (!member) return { speaker: DONE, step: DONE };
  return briefOf(member, joined(inputs.transcript, linesOfChoice(choice)), unseal(inputs.context));
}
