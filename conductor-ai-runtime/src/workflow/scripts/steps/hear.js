// SWITCH. Seals a member's answer. If nobody was asked, the record has no speaker.

/** @import { Dialect, Foreign, Heard, MemberOutput, Sealed } from '../records.js' */
import { admit } from '../lib/admit.js';
import { hear } from '../lib/member.js';
import { seal } from '../lib/sealed.js';

/**
 * @param {{ speaker: string, dialect: Dialect, output: Foreign<MemberOutput | null> }} inputs
 * @returns {Sealed<Partial<Heard>>}
 */
export function run(inputs) {
  const output = admit(inputs.output);
  return seal(output ? hear(inputs.speaker, inputs.dialect, output) : { text: '', calls: [] });
}
