// SWITCH. Makes one catalog of what the agent's MCP servers have listed.

/** @import { Discovered, Foreign, Json, JsonObject, OfferedTool, Sealed, StartRecord } from '../records.js' */
import { admit } from '../lib/admit.js';
import { Problem, failed, orOnProblem } from '../lib/problem.js';
import { isRecord, seal, unseal } from '../lib/sealed.js';

const MAX_NAME_LENGTH = 64;

/** @typedef {{ name: string, description?: string | null, inputSchema?: JsonObject | null }} Listed */
/** @typedef {{ tools?: Listed[], result?: Listed[] }} Listing The server's task gives `tools`, and our worker `result`. */
/** @typedef {{ name: string, only: string[] | null }} Source */

/**
 * @param {Listing} listing
 * @param {Source} source
 * @returns {Listed[]}
 */
function wantedTools(listing, { name, only }) {
  const tools = listing.tools ?? listing.result ?? [];
  const names = tools.map((tool) => tool.name);
  const absent = only?.find((wanted) => !names.includes(wanted));
  if (absent)
    throw new Problem(`the MCP server \`${name}\` has no tool \`${absent}\`; it has ${names.join(', ')}`);
  return tools.filter((tool) => only?.includes(tool.name) ?? true);
}

/**
 * The server overwrites an argument named `method`.
 * @param {Json} parameter
 * @returns {string}
 */
function offeredName(parameter) {
  return parameter === 'method' ? 'method_' : String(parameter);
}

/**
 * @param {Listed} tool
 * @param {Source} source
 * @returns {{ offered: OfferedTool, found: Discovered }}
 */
function describe(tool, source) {
  const name = tool.name.replace(/[^\w-]/g, '_').slice(0, MAX_NAME_LENGTH);
  const schema = Object.fromEntries(
    Object.entries(tool.inputSchema ?? {}).filter(([, value]) => value !== null),
  );
  const properties = Object.entries(isRecord(schema.properties) ? schema.properties : {});
  const inputSchema = {
    ...schema,
    type: 'object',
    properties: Object.fromEntries(properties.map(([key, property]) => [offeredName(key), property])),
    required: (Array.isArray(schema.required) ? schema.required : []).map(offeredName),
  };
  const listed = properties.map(([key, property]) => {
    const types =
      isRecord(property) && Array.isArray(property.type)
        ? property.type
        : [isRecord(property) && property.type];
    const guide = /** @type {'text' | 'keep'} */ (types.includes('string') ? 'text' : 'keep');
    return { name: key, offered: offeredName(key), needed: false, guide };
  });
  return {
    offered: { name, description: tool.description || name, inputSchema },
    found: {
      name,
      source: source.name,
      original: tool.name,
      guide: { fields: { listed, open: true, keepsNull: true } },
    },
  };
}

/**
 * @param {Listing[]} listings
 * @param {Source[]} sources
 * @param {OfferedTool[]} known
 * @returns {Partial<StartRecord>}
 */
function discover(listings, sources, known) {
  const described = sources.flatMap((source, index) =>
    wantedTools(listings[index], source).map((tool) => describe(tool, source)),
  );
  const offered = [...known, ...described.map((tool) => tool.offered)];
  const repeated = offered.find(
    ({ name }, index) => offered.findIndex((other) => other.name === name) < index,
  );
  if (repeated) throw new Problem(`two tools are named \`${repeated.name}\`; leave one out with \`only\``);
  return { offered, catalog: described.map((tool) => tool.found) };
}

/**
 * @param {{ record: Sealed<StartRecord>, listings: Foreign<Listing[]> }} inputs
 * @param {{ sources: Source[], known: OfferedTool[] }} config
 * @returns {Sealed<StartRecord>}
 */
export function run({ record, listings }, { sources, known }) {
  const found = orOnProblem(
    () => discover(admit(listings), sources, known),
    (reason) => ({ end: failed(reason) }),
  );
  return seal({ ...unseal(record), ...found });
}
