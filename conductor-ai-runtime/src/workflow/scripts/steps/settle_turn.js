// INLINE. Ends a member's turn: adds it to the transcript, and takes over the member's state.

/** @import { Choice, Heard, Sealed, TeamContext } from '../records.js' */
import { contextAfter } from '../lib/member.js';
import { seal, unseal } from '../lib/sealed.js';
import { lineOfTurn, linesOfChoice } from '../lib/transcript.js';

/**
 * @typedef {object} Inputs
 * @property {Sealed<Heard>} record It has no speaker if nobody was asked.
 * @property {Sealed<TeamContext>} context
 * @property {Sealed<TeamContext> | null} packed
 * @property {Sealed<Choice> | null} choice
 */

/**
 * @param {Inputs} inputs
 * @param {{ maxTurns: number }} config
 * @returns {{ context: Sealed<TeamContext>, transcript: Sealed<string>[], again: boolean, hasTransferred?: boolean }}
 */
export function run(inputs, { maxTurns }) {
  const heard = unseal(inputs.record);
  if (!heard.speaker) return { context: inputs.context, transcript: [], again: false };
  const context = contextAfter(unseal(inputs.context), heard, inputs.packed);
  const lines = [...linesOfChoice(inputs.choice ? unseal(inputs.choice) : {}), lineOfTurn(heard)];
  return {
    context: seal(context),
    transcript: lines.map((line) => seal(line)),
    again: context.turns < maxTurns,
    hasTransferred: Boolean(heard.transfer),
  };
}
