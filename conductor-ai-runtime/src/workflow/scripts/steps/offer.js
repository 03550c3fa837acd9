// INLINE. Gives the discovered tools to the model's task, and their catalog to the steps that run them.

/** @import { Discovered, Sealed, StartRecord } from '../records.js' */
import { expose } from '../lib/expose.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @param {{ record: Sealed<StartRecord> }} inputs
 * @param {object} settings What the model's task is told of every tool.
 * @returns {{ tools: unknown, catalog: Sealed<Discovered[]> }}
 */
export function run({ record }, settings) {
  const { offered = [], catalog = [] } = unseal(record);
  return { tools: expose(offered.map((tool) => ({ ...tool, ...settings }))), catalog: seal(catalog) };
}
