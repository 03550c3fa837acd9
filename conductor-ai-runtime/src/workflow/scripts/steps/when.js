// SWITCH. Whether a condition holds for the record.

/** @import { Json, Sealed, TurnRecord } from '../records.js' */
import { isOpen } from '../lib/conditions.js';
import { unseal } from '../lib/sealed.js';

/** @satisfies {{ [name: string]: (record: TurnRecord & { plan?: Json }) => unknown }} */
const CONDITIONS = {
  has_ended: ({ end }) => end,
  has_calls: ({ end, calls }) => !end && calls.length,
  is_open: isOpen,
  needs_review: ({ review }) => review !== undefined,
  lacks_plan: ({ plan }) => !plan,
  plan_has_failed: ({ end }) => end?.ofPlan,
};

/**
 * @param {{ record: Sealed<TurnRecord> }} inputs
 * @param {keyof typeof CONDITIONS} condition
 * @returns {boolean}
 */
export function run({ record }, condition) {
  return Boolean(CONDITIONS[condition](unseal(record)));
}
