// INLINE. Ends a turn of a model that the server calls.

/** @import { Foreign, ModelOutput } from '../records.js' */
/** @import { Config, Inputs, Settled } from '../lib/settle.js' */
import { admit } from '../lib/admit.js';
import { withHeld } from '../lib/held.js';
import { render } from '../lib/render.js';
import { replyCalls, replyText } from '../lib/reply.js';
import { settle } from '../lib/settle.js';

/**
 * @param {Inputs & { reply: Foreign<ModelOutput> }} inputs The reply is given if the turn has shortcuts.
 * @param {Config} config
 * @returns {Settled}
 */
export function run(inputs, config) {
  const readReply = (/** @type {number} */ turn) => {
    const output = admit(inputs.reply);
    return { text: replyText(output.result), calls: replyCalls(output, turn) };
  };
  return settle(inputs, config, { readReply, withHeld, render });
}
