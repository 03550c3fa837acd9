// SWITCH. Makes what the team's model wrote the team's answer.

/** @import { Foreign, ModelSaid, Sealed, TurnRecord } from '../records.js' */
import { admit } from '../lib/admit.js';
import { readAnswer } from '../lib/finish.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<TurnRecord>, said: Foreign<ModelSaid> }} inputs
 * @param {{ maxTokens: number }} config
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs, { maxTokens }) {
  const record = unseal(inputs.record);
  return record.end ? inputs.record : seal({ ...record, ...readAnswer(admit(inputs.said), maxTokens) });
}
