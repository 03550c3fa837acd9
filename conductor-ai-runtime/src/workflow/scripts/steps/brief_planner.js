// INLINE. What the planner is asked.

/** @import { Member, OfferedTool, Sealed, StartRecord, TeamContext } from '../records.js' */
/** @import { Brief } from '../lib/member.js' */
import { briefOf, firstContext, promptWithHistory } from '../lib/member.js';
import { asText, seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<StartRecord> }} inputs
 * @param {{ member: Member, instructions: string, known: OfferedTool[] }} config
 * @returns {Brief & { packed: Sealed<TeamContext> }}
 */
export function run(inputs, { member, instructions, known }) {
  const record = unseal(inputs.record);
  const context = firstContext(record);
  const prompt = `${promptWithHistory(record)}\n\n${instructions}\n${asText(record.offered ?? known)}`;
  return { ...briefOf(member, prompt, context), packed: seal(context) };
}
