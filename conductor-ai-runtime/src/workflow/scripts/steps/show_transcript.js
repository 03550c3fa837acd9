// INLINE. Shows the transcript to the model or the person who picks the next speaker.

/** @import { Transcript } from '../lib/transcript.js' */
import { guard } from '../lib/expose.js';
import { seal } from '../lib/sealed.js';
import { joined } from '../lib/transcript.js';

/**
 * @param {{ transcript: Transcript }} inputs
 * @param {{ agents: string[] | null }} config Those from whom a person picks.
 * @returns {{ text: string, wait: string | null }}
 */
export function run(inputs, { agents }) {
  const transcript = joined(inputs.transcript);
  return { text: guard(transcript), wait: agents && seal({ kind: 'selection', agents, transcript }) };
}
