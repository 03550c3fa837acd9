// INLINE. Opens the conversation of a model that the server calls.

/** @import { Sealed, StartRecord } from '../records.js' */
/** @import { Opened } from '../lib/open.js' */
/** @import { Request } from '../lib/pin.js' */
import { open } from '../lib/open.js';
import { renderPinned } from '../lib/pin.js';
import { unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<StartRecord> }} inputs
 * @param {{ keepsLog: boolean }} config
 * @returns {Opened & Request}
 */
export function run({ record }, { keepsLog }) {
  const { entries, opened } = open(unseal(record), keepsLog);
  return { ...opened, ...renderPinned(entries) };
}
