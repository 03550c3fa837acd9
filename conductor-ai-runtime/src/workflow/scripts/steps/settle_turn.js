// INLINE. Ends a member's turn: adds it to the transcript, and takes over the member's state.

/** @import { Choice, Heard, Sealed, TeamContext } from '../records.js' */
import { contextAfter } from '../lib/member.js';
import { seal, unseal } from '../lib/sealed.js';
import { MAX_LOOP_BYTES, storedSize } from '../lib/size.js';
import { lineOfTurn, linesOfChoice } from '../lib/transcript.js';

/**
 * @typedef {object} Inputs
 * @property {Sealed<Heard>} record It has no speaker if nobody was asked.
 * @property {Sealed<TeamContext>} context
 * @property {Sealed<TeamContext> | null} packed
 * @property {Sealed<Choice> | null} choice
 */

/**
 * @typedef {object} Config
 * @property {number} maxTurns
 * @property {number} maxPasses In one execution.
 * @property {number} copies How often the loop holds the transcript, in each turn.
 */

/**
 * @typedef {object} Settled
 * @property {Sealed<TeamContext>} context
 * @property {Sealed<string>[]} transcript
 * @property {boolean} again
 * @property {boolean} [hasRoom] Whether another turn may be in this execution.
 * @property {boolean} [hasTransferred]
 */

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @returns {Settled}
 */
export function run(inputs, { maxTurns, maxPasses, copies }) {
  const heard = unseal(inputs.record);
  if (!heard.speaker || heard.end) return { context: inputs.context, transcript: [], again: false };
  const context = contextAfter(unseal(inputs.context), heard, inputs.packed);
  const lines = [...linesOfChoice(inputs.choice ? unseal(inputs.choice) : {}), lineOfTurn(heard)];
  const transcript = lines.map((line) => seal(line));
  const said = storedSize(transcript.join());
  const { loop = 0, conversation = 0 } = context.stored ?? {};
  // The member's step, `hear` and this one have the answer, and the first and the last of them the state.
  const used = copies * conversation + 4 * said + 2 * storedSize(seal(context));
  context.stored = { loop: loop + used, conversation: conversation + said };
  const hasRoom =
    context.turns - (context.leg?.passes ?? 0) < maxPasses &&
    context.stored.loop + copies * context.stored.conversation <= MAX_LOOP_BYTES;
  return {
    context: seal(context),
    transcript,
    again: context.turns < maxTurns,
    hasRoom,
    hasTransferred: Boolean(heard.transfer),
  };
}
