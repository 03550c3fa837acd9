// SWITCH. Picks the next speaker among those who may follow the last: in order, or at random.

/** @import { Choice, Sealed, TeamContext } from '../records.js' */
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ context: Sealed<TeamContext> }} inputs
 * @param {{ names: string[], followers: string[][], isRandom: boolean }} config
 * @returns {Sealed<Choice>}
 */
export function run({ context }, { names, followers, isRandom }) {
  const last = names.indexOf(unseal(context).speaker ?? '');
  const candidates = last < 0 ? names : followers[last];
  if (isRandom) return seal({ next: candidates[Math.floor(Math.random() * candidates.length)] });
  return seal({ next: candidates.find((name) => names.indexOf(name) > last) ?? candidates[0] });
}
