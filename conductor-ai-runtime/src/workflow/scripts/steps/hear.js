// SWITCH. Seals a member's answer. If nobody was asked, the record has no speaker.

/** @import { Dialect, Foreign, Heard, MemberOutput, Sealed, TeamContext } from '../records.js' */
import { admit } from '../lib/admit.js';
import { hear } from '../lib/member.js';
import { failed } from '../lib/problem.js';
import { MAX_PAYLOAD_BYTES } from '../lib/protocol.js';
import { seal, unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';

/**
 * The most bytes of an answer in a loop, which holds it for the member's step, this one and `settle`.
 * @param {Sealed<TeamContext>} context
 * @param {number} copies
 * @returns {number}
 */
function roomIn(context, copies) {
  const { loop = 0, conversation = 0 } = unseal(context).stored ?? {};
  return Math.floor((MAX_PAYLOAD_BYTES - loop - copies * conversation - 2 * storedSize(context)) / 4);
}

/**
 * @param {{ speaker: string, dialect: Dialect, output: Foreign<MemberOutput | null>, context?: Sealed<TeamContext> }} inputs
 * @param {number | null} copies In a loop: how often that holds the transcript in each turn.
 * @returns {Sealed<Partial<Heard>>}
 */
export function run(inputs, copies) {
  const output = admit(inputs.output);
  if (!output) return seal({ text: '', calls: [] });
  const heard = hear(inputs.speaker, inputs.dialect, output);
  const room = copies && inputs.context ? roomIn(inputs.context, copies) : Infinity;
  if (storedSize(seal(heard.text)) <= room) return seal(heard);
  const end = failed(
    `the answer of \`${heard.speaker}\` is over the ${room} bytes that this turn can hold; have it write less`,
  );
  return seal({ ...heard, text: '', end });
}
