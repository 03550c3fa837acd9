// INLINE. Says which sides of this step have the conversation to send: what a hook has returned is its
// output, and the conversation as it was is its input.

/** @import { Entry, Sealed } from '../records.js' */
/** @import { Request } from '../lib/pin.js' */
import { renderPinned } from '../lib/pin.js';
import { render } from '../lib/render.js';
import { unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';

/**
 * @typedef {object} Sides
 * @property {'input' | 'output'} side That of the variables and the padding.
 * @property {string} sides Those of the messages, as part of a path.
 * @property {number} [spent] The bytes that the loop holds of what the hook has returned.
 */

/**
 * @param {{ replacement: Sealed<Entry[]> | '', isAddition?: boolean | null }} inputs
 * @returns {Partial<Request> & Sides}
 */
export function run({ replacement, isAddition }) {
  if (!replacement) return { side: 'input', sides: 'input' };
  const spent = 2 * storedSize(replacement);
  if (isAddition)
    return { side: 'input', sides: "['input','output']", messages: render(unseal(replacement)), spent };
  const request = renderPinned(unseal(replacement));
  return { side: 'output', sides: 'output', ...request, spent: spent + (request.padding?.length ?? 0) };
}
