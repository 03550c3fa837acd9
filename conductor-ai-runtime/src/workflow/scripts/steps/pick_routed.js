// SWITCH. Reads whom a router has named.

/** @import { Choice, Foreign, Json, ModelSaid, Sealed } from '../records.js' */
import { admit } from '../lib/admit.js';
import { readAnswer } from '../lib/finish.js';
import { OUT_OF_TOKENS } from '../lib/protocol.js';
import { asText, seal } from '../lib/sealed.js';

/**
 * A model may add punctuation or other words. A reply that names no member, or several, ends the turns.
 * @param {string} reply
 * @param {string[]} names
 * @returns {string | undefined}
 */
function namedIn(reply, names) {
  let rest = reply;
  const named = [];
  // Longest first, so that `tax-law` does not name `tax` too.
  for (const name of [...names].sort((left, right) => right.length - left.length)) {
    const without = rest.replace(new RegExp(`\\b${name}\\b`, 'gi'), '');
    if (without !== rest) named.push(name);
    rest = without;
  }
  return named.length === 1 ? named[0] : undefined;
}

/**
 * @param {{ said: Foreign<ModelSaid & { result?: Json }> }} inputs
 * @param {{ names: string[], maxTokens: number | null }} config A router that is a function has no tokens.
 * @returns {Sealed<Choice>}
 */
export function run(inputs, { names, maxTokens }) {
  const said = admit(inputs.said);
  const { text, end } = maxTokens ? readAnswer(said, maxTokens) : { text: asText(said.result) };
  if (end?.reason === OUT_OF_TOKENS) {
    end.reason = `the router's reply reached its limit of ${maxTokens} tokens; route with a model that reasons less`;
  }
  const next = namedIn(text, names);
  return seal(next ? { next, note: `[coordinator -> ${next}]` } : { end });
}
