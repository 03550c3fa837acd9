// INLINE. Makes the transcript the team's answer.

/** @import { Choice, Sealed, TurnRecord } from '../records.js' */
/** @import { Transcript } from '../lib/transcript.js' */
import { seal, unseal } from '../lib/sealed.js';
import { joined } from '../lib/transcript.js';

/**
 * @param {{ transcript: Transcript, choice: Sealed<Choice> }} inputs
 * @returns {{ record: Sealed<TurnRecord> }}
 */
export function run({ transcript, choice }) {
  /** @type {TurnRecord} */
  const record = { text: joined(transcript), calls: [], end: unseal(choice).end };
  return { record: seal(record) };
}
