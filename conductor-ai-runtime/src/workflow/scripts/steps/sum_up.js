// INLINE. Whether the members have finished, so that the team's model is to write the answer.

/** @import { Choice, End, Sealed, TurnRecord } from '../records.js' */
/** @import { Transcript } from '../lib/transcript.js' */
import { guard } from '../lib/expose.js';
import { seal, unseal } from '../lib/sealed.js';
import { joined } from '../lib/transcript.js';

/** @type {End} */
const UNFINISHED = { kind: 'turn_limit', reason: 'the members had not finished; allow more turns' };

/**
 * @param {{ transcript: Transcript, choice: Sealed<Choice>, isWanted?: boolean }} inputs
 *   `isWanted` is false if the team's own condition has ended the turns.
 * @returns {{ record: Sealed<TurnRecord>, hasFinished: boolean, text: string }}
 */
export function run({ transcript, choice, isWanted }) {
  const { next, end = next && isWanted !== false ? UNFINISHED : undefined } = unseal(choice);
  /** @type {TurnRecord} */
  const record = { text: '', calls: [], end };
  return { record: seal(record), hasFinished: !end, text: end ? '' : guard(joined(transcript)) };
}
