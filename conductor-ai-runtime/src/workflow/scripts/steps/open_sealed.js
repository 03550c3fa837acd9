// INLINE. Opens a conversation that stays sealed: a hosted model's, or a plan's.

/** @import { Entry, Forked, OfferedTool, Sealed, StartRecord, TurnContext } from '../records.js' */
import { open } from '../lib/open.js';
import { seal, unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';

/**
 * @param {{ record: Sealed<StartRecord>, forked?: Sealed<Forked> }} inputs
 * @param {{ known: OfferedTool[] }} config The tools count unless the record has them all.
 * @returns {{ context: Sealed<TurnContext>, opening: Sealed<Entry[]>, tools: Sealed<OfferedTool[]> }}
 */
export function run(inputs, { known }) {
  const record = unseal(inputs.record);
  const { opening, context } = open(record, inputs.forked);
  // The steps that read a plan's results hold the plan too.
  if ('turns' in record) context.stored.conversation = storedSize(inputs.record);
  return { context: seal(context), opening, tools: seal(record.offered ?? known) };
}
