// INLINE. Ends a turn of a hosted model.

/** @import { Sealed, TurnRecord } from '../records.js' */
/** @import { Config, Inputs, Settled } from '../lib/settle.js' */
import { unseal } from '../lib/sealed.js';
import { settle } from '../lib/settle.js';

/**
 * @param {Inputs & { reply?: Sealed<TurnRecord> }} inputs The reply is given unless it is the record.
 * @param {Config} config
 * @returns {Settled}
 */
export function run(inputs, config) {
  return settle(inputs, config, { readReply: () => unseal(inputs.reply ?? inputs.record) });
}
