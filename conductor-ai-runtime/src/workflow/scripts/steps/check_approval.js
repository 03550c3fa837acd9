// INLINE. Whether a turn's calls need approval, and what the approver is shown: the calls as they will run.

/** @import { Discovered, Sealed, TurnRecord } from '../records.js' */
import { expose } from '../lib/expose.js';
import { missingCredential } from '../lib/problem.js';
import { seal, unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';

/**
 * @typedef {object} Inputs
 * @property {Sealed<TurnRecord>} record
 * @property {Sealed<Discovered[]>} [catalog]
 * @property {Iterable<[string, string | null]>} [secrets] Those of the tools in `credentials`.
 */

/**
 * @typedef {object} Config
 * @property {string[]} always The tools that always need it.
 * @property {[string, string[]][]} [credentials] Of each tool that may, and whose requests the server makes.
 * @property {number} maxBytes Of a record whose arguments are changed.
 */

/**
 * @param {Inputs} inputs
 * @param {Config} config
 * @returns {{ isNeeded: boolean, errors?: Sealed<(string | null)[]>, calls?: unknown, wait?: string, pending?: Sealed<number[]> }}
 */
export function run(inputs, { always, credentials, maxBytes }) {
  const { calls, end } = unseal(inputs.record);
  const catalog = inputs.catalog ? unseal(inputs.catalog) : [];
  const tools = calls.map(({ name }) => catalog.find((found) => found.name === name)?.source ?? name);
  const [needs, secrets] = [new Map(credentials), new Map(Array.from(inputs.secrets ?? []))];
  // Nobody is asked to approve a call that cannot run.
  const lacks = tools.map((tool) => needs.get(tool)?.find((name) => !secrets.get(name)));
  const errors = lacks.some(Boolean)
    ? seal(lacks.map((name) => (name ? missingCredential(name) : null)))
    : undefined;
  const shown = calls
    .map((call, index) => ({ ...call, index, always: always.includes(tools[index]) }))
    .filter(({ result, index }) => !end && !result && !lacks[index]);
  const pending = shown.filter((call) => call.always || call.asks || call.review !== undefined);
  if (!pending.length) return { isNeeded: false, errors };
  const reasons = pending.flatMap((call) => call.review ?? []);
  const room = maxBytes - storedSize(inputs.record);
  return {
    isNeeded: true,
    errors,
    calls: expose(
      shown.map((call) => ({ name: call.name, taskReferenceName: call.id, inputParameters: call.arguments })),
    ),
    wait: seal({ kind: 'approval', calls: shown, reasons, room }),
    pending: seal(pending.map(({ index }) => index)),
  };
}
