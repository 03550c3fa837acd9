// INLINE. Begins a team's transcript and its context.

/** @import { Entry, Sealed, StartRecord, TeamContext } from '../records.js' */
import { openingOf } from '../lib/log.js';
import { firstContext, promptWithHistory } from '../lib/member.js';
import { seal, unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';

/**
 * @param {{ record: Sealed<StartRecord> }} inputs
 * @returns {{ context: Sealed<TeamContext>, opening: Sealed<Entry[]>, first: { result: { transcript: Sealed<string>[] } } }}
 */
export function run(inputs) {
  const record = unseal(inputs.record);
  const first = seal(promptWithHistory(record));
  return {
    context: seal({ ...firstContext(record), stored: { loop: 0, conversation: storedSize(first) } }),
    opening: seal(openingOf(record)),
    first: { result: { transcript: [first] } },
  };
}
