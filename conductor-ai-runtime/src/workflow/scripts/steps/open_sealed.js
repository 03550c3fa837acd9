// INLINE. Opens a conversation that stays sealed: a hosted model's, or a plan's.

/** @import { OfferedTool, Sealed, StartRecord } from '../records.js' */
/** @import { Opened } from '../lib/open.js' */
import { open } from '../lib/open.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<StartRecord> }} inputs
 * @param {{ keepsLog: boolean, known: OfferedTool[] }} config The tools count unless the record has them all.
 * @returns {Opened & { tools: Sealed<OfferedTool[]> }}
 */
export function run(inputs, { keepsLog, known }) {
  const record = unseal(inputs.record);
  return { ...open(record, keepsLog).opened, tools: seal(record.offered ?? known) };
}
