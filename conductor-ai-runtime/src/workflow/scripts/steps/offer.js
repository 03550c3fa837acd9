// INLINE. Gives the discovered tools to the server's model task, and their catalog to the steps that run them.

/** @import { Discovered, OfferedTool, Sealed, StartRecord } from '../records.js' */
import { expose } from '../lib/expose.js';
import { seal, unseal } from '../lib/sealed.js';

/**
 * @typedef {object} Config
 * @property {object} settings What the model's task is told of every tool.
 * @property {OfferedTool[][]} known For each model that the server calls, the tools that need no discovery.
 */

/**
 * @param {{ record: Sealed<StartRecord> }} inputs
 * @param {Config} config
 * @returns {{ tools: unknown, catalog: Sealed<Discovered[]>, onDemand: Sealed<OfferedTool[]>, found: string }} The
 *   tools are a list for each model. A leg's own step of this kind is given the last as its record.
 */
export function run({ record }, { settings, known }) {
  const { offered = [], catalog = [] } = unseal(record);
  const onDemand = offered.filter((tool) => tool.isOnDemand);
  const atOnce = offered.filter((tool) => !tool.isOnDemand);
  const tools = known.map((own) =>
    [...own, ...atOnce.slice(own.length)].map((tool) => ({ ...tool, ...settings })),
  );
  return {
    tools: expose(tools),
    catalog: seal(catalog),
    onDemand: seal(onDemand),
    found: seal({ offered: known.length ? offered : onDemand, catalog }),
  };
}
