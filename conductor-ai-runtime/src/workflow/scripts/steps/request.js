// INLINE. Says which side of this step has the conversation to send: a hook's replacement is its
// output, and the conversation as it was is its input.

/** @import { Entry, Sealed } from '../records.js' */
/** @import { Request } from '../lib/pin.js' */
import { renderPinned } from '../lib/pin.js';
import { unseal } from '../lib/sealed.js';

/**
 * @param {{ replacement: Sealed<Entry[]> | '' }} inputs
 * @returns {Partial<Request> & { side: 'input' | 'output' }}
 */
export function run({ replacement }) {
  return replacement ? { side: 'output', ...renderPinned(unseal(replacement)) } : { side: 'input' };
}
