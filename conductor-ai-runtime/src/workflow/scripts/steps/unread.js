// SWITCH. Seals the messages that were left in an execution's queue, which the server drops when that ends.

/** @import { Foreign, Json, Sealed } from '../records.js' */
import { admit } from '../lib/admit.js';
import { seal } from '../lib/sealed.js';

/** @typedef {{ [pass: string]: { [step: string]: { messages?: { payload: Json }[] } } }} Passes */

/**
 * @param {{ passes: Foreign<Passes> }} inputs The output of the loop that has taken them.
 * @returns {Sealed<Json[]>}
 */
export function run(inputs) {
  // The keys that are numbers come in their order.
  const steps = Object.values(admit(inputs.passes)).flatMap((pass) => Object.values(pass));
  return seal(steps.flatMap(({ messages = [] }) => messages.map((message) => message.payload)));
}
