// INLINE. Begins a team's transcript and its context.

/** @import { Entry, Sealed, StartRecord, TeamContext } from '../records.js' */
import { openingOf } from '../lib/log.js';
import { firstContext, promptWithHistory } from '../lib/member.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<StartRecord> }} inputs
 * @returns {{ context: Sealed<TeamContext>, opening: Sealed<Entry[]>, transcript: Sealed<string>[] }}
 */
export function run(inputs) {
  const record = unseal(inputs.record);
  return {
    context: seal(firstContext(record)),
    opening: seal(openingOf(record)),
    transcript: [seal(promptWithHistory(record))],
  };
}
