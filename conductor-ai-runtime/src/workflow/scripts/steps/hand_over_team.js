// INLINE. Packs what the next leg of a team needs, or the team once its turns are over.

/** @import { Carry, Choice, Heard, Sealed, TeamContext } from '../records.js' */
/** @import { Transcript } from '../lib/transcript.js' */
import { nextLeg } from '../lib/leg.js';
import { failed } from '../lib/problem.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @typedef {object} Inputs
 * @property {Sealed<TeamContext>} context
 * @property {Transcript} transcript
 * @property {Sealed<Choice> | null} choice
 * @property {Sealed<Heard>} record The latest answer.
 * @property {boolean} again
 * @property {boolean | null} [isWanted] False if the team's own condition has ended the turns.
 * @property {string} execution
 */

/**
 * @param {Inputs} inputs
 * @param {{ own: string, relay: string, maxBytes: number }} config
 * @returns {Carry<TeamContext>}
 */
export function run(inputs, { own, relay, maxBytes }) {
  const { again, choice, isWanted } = inputs;
  const over = {
    isOver: true,
    last: own,
    context: inputs.context,
    transcript: Array.from(inputs.transcript),
    choice,
    isWanted,
  };
  const { end: unheard } = unseal(inputs.record);
  if (unheard) return { ...over, transcript: [], choice: seal({ end: unheard }) };
  if (!again || isWanted === false) return over;

  const context = unseal(inputs.context);
  const conversation = context.stored?.conversation ?? 0;
  if (conversation > maxBytes) {
    const end = failed(
      `the transcript is over ${maxBytes} bytes, which is all that a turn can hold; have the members write less`,
    );
    return { ...over, transcript: [], choice: seal({ end }) };
  }
  const leg = nextLeg(context, inputs.execution, context.turns);
  return {
    ...over,
    isOver: false,
    last: relay,
    context: seal({ ...context, leg, stored: { loop: 0, conversation } }),
  };
}
