// INLINE. Packs what the next leg needs, or the run once its loop is over. All of it is sealed, since
// it passes through the inputs of several steps.

/** @import { Carry, Entry, HeldResults, Json, Sealed, TurnContext } from '../records.js' */
import { withHeld } from '../lib/held.js';
import { nextLeg } from '../lib/leg.js';
import { seal, unseal } from '../lib/sealed.js';
import { readSignals } from '../lib/signals.js';

/**
 * @typedef {object} Inputs
 * @property {string} next
 * @property {Sealed<TurnContext>} context
 * @property {Carry['record']} record
 * @property {Iterable<Sealed<Entry[]>> | null} [log] Only its last part refers to results.
 * @property {HeldResults | null} [held]
 * @property {Sealed<Json[]> | null} [unread] The messages that were left in this execution's queue.
 * @property {Carry['found']} [found]
 * @property {Carry['plan']} [plan]
 * @property {string | null} signals
 * @property {string | null} [earlierSignals]
 * @property {boolean | null} stop
 * @property {boolean | null} [earlierStop]
 * @property {string} execution
 */

/**
 * @param {Iterable<Sealed<Entry[]>>} log
 * @param {Inputs['held']} held
 * @returns {Sealed<Entry[]>}
 */
function asOnePart(log, held) {
  const parts = Array.from(log);
  parts.push(...parts.splice(-1).map((last) => seal(withHeld(unseal(last), [held]))));
  // As text, which spares parsing the whole conversation.
  const entries = parts.map((part) => part.slice(1, -1)).filter(Boolean);
  return /** @type {Sealed<Entry[]>} */ (`[${entries.join(',')}]`);
}

/**
 * @param {Inputs} inputs
 * @param {{ own: string, relay: string }} config
 * @returns {Carry}
 */
export function run(inputs, { own, relay }) {
  const isOver = inputs.next !== 'leg';
  const log = inputs.log ? asOnePart(inputs.log, inputs.held) : undefined;
  if (isOver) return { isOver, last: own, context: inputs.context, record: inputs.record, log };

  const context = unseal(inputs.context);
  context.leg = nextLeg(context, inputs.execution, context.passes);
  context.stored = { ...context.stored, loop: 0, requests: 0 };
  if (inputs.unread) context.inbox = [...(context.inbox ?? []), ...unseal(inputs.unread)];
  return {
    isOver,
    last: relay,
    context: seal(context),
    log,
    found: inputs.found,
    plan: inputs.plan,
    signals: seal(readSignals(inputs.signals, inputs.earlierSignals)),
    stop: inputs.stop === true || inputs.earlierStop === true,
  };
}
