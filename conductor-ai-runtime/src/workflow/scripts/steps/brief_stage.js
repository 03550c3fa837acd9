// INLINE. What a member of a sequential or parallel team is asked.

/** @import { Heard, Member, Sealed, TeamContext } from '../records.js' */
/** @import { Brief } from '../lib/member.js' */
/** @import { Transcript } from '../lib/transcript.js' */
import { briefOf } from '../lib/member.js';
import { unseal } from '../lib/sealed.js';
import { joined } from '../lib/transcript.js';

/**
 * @param {{ transcript: Transcript, context: Sealed<TeamContext>, previous?: Sealed<Heard> }} inputs
 * @param {Member} member
 * @returns {Brief}
 */
export function run({ transcript, context, previous }, member) {
  const more = previous ? [`Previous agent output:\n${unseal(previous).text}`] : [];
  return briefOf(member, joined(transcript, more), unseal(context));
}
