/** @import { Sealed } from '../records.js' */
import { unseal } from './sealed.js';

/**
 * Our client keeps a sealed list of all signals in the variable. Any other puts one text there.
 * @param {string | null | undefined} variable
 * @returns {string[]}
 */
function listIn(variable) {
  if (!variable) return [];
  try {
    const signals = unseal(/** @type {Sealed<string[]>} */ (variable));
    return signals.every((signal) => typeof signal === 'string') ? signals : [variable];
  } catch {
    return [variable];
  }
}

/**
 * All of a run's signals. A leg has the variable only if one was sent while it ran.
 * @param {string | null} own
 * @param {string | null | undefined} earlier
 * @returns {string[]}
 */
export function readSignals(own, earlier) {
  const [now, before] = [listIn(own), listIn(earlier)];
  return now.length < before.length ? before : now;
}
