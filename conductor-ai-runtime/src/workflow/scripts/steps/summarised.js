// SWITCH. Seals a summary. One that has reached the token limit still serves, as far as it goes.

/** @import { Foreign, ModelSaid, Sealed } from '../records.js' */
import { admit } from '../lib/admit.js';
import { lastOutput, replyText } from '../lib/reply.js';
import { seal } from '../lib/sealed.js';

/**
 * @param {{ said: Foreign<ModelSaid> }} inputs
 * @returns {Sealed<string>}
 */
export function run({ said }) {
  return seal(replyText(lastOutput(admit(said)).result).trim());
}
