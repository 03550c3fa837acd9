// INLINE. The answer of a parallel team, and its state.

/** @import { Heard, JsonObject, Sealed, TeamContext, TurnRecord } from '../records.js' */
import { answersOf } from '../lib/member.js';
import { seal, unseal } from '../lib/sealed.js';
import { lineOfTurn } from '../lib/transcript.js';

/**
 * As with parallel calls, each member's changes are kept key by key.
 * @param {JsonObject} before
 * @param {JsonObject[]} afters
 * @returns {JsonObject}
 */
function mergeChanges(before, afters) {
  const merged = new Map(Object.entries(before));
  for (const after of afters) {
    for (const key of Object.keys(before)) {
      if (!Object.hasOwn(after, key)) merged.delete(key);
    }
    for (const [key, value] of Object.entries(after)) {
      if (!Object.hasOwn(before, key) || seal(value) !== seal(before[key])) merged.set(key, value);
    }
  }
  return Object.fromEntries(merged);
}

/**
 * @param {{ context: Sealed<TeamContext>, heard: Iterable<Sealed<Heard>>, packed: Iterable<Sealed<TeamContext>> }} inputs
 * @returns {{ record: Sealed<TurnRecord>, context: Sealed<TeamContext>, answers: string }}
 */
export function run(inputs) {
  const context = unseal(inputs.context);
  const heard = Array.from(inputs.heard, (record) => unseal(record));
  const states = Array.from(inputs.packed, (packed) => unseal(packed).state);
  /** @type {TurnRecord} */
  const record = { text: heard.map(lineOfTurn).join('\n\n'), calls: [] };
  return {
    record: seal(record),
    context: seal({ ...context, state: mergeChanges(context.state, states) }),
    answers: seal(answersOf(heard)),
  };
}
