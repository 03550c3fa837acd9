// INLINE. Says which side of this step has the conversation to send: a hook's replacement is its
// output, and the conversation as it was is its input.

/** @import { Entry, Sealed } from '../records.js' */
/** @import { Request } from '../lib/pin.js' */
import { renderPinned } from '../lib/pin.js';
import { unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';

/**
 * @param {{ replacement: Sealed<Entry[]> | '' }} inputs
 * @returns {Partial<Request> & { side: 'input' | 'output', spent?: number }} With the bytes that the loop holds of it.
 */
export function run({ replacement }) {
  if (!replacement) return { side: 'input' };
  const request = renderPinned(unseal(replacement));
  return { side: 'output', ...request, spent: 2 * storedSize(replacement) + (request.padding?.length ?? 0) };
}
