// SWITCH. Makes one catalog of what the agent's MCP servers have listed.

/** @import { Discovered, Foreign, Json, JsonObject, OfferedTool, Sealed, StartRecord } from '../records.js' */
import { admit } from '../lib/admit.js';
import { parametersOf } from '../lib/parameters.js';
import { Problem, failed, orOnProblem } from '../lib/problem.js';
import { asText, seal, unseal } from '../lib/sealed.js';

const MAX_NAME_LENGTH = 64;
const ONE_PAGE = 'Conductor reads only the first page of tools; use `Mcp::hosted`';

/** @typedef {{ name: string, description?: string | null, inputSchema?: JsonObject | null }} Listed */
/** @typedef {{ tools?: Listed[], result?: Listed[] }} Listing The server's task gives `tools`, and our worker `result`. */
/** @typedef {{ name: string, only: string[] | null, prefix?: string | null, isOnDemand?: boolean | null }} Source */
/** @typedef {{ sources: Source[], known: OfferedTool[], isPortable?: boolean }} Config */

/**
 * @param {Listing} listing
 * @param {Source} source
 * @returns {Listed[]}
 */
function wantedTools(listing, { name, only }) {
  const tools = listing.tools ?? listing.result ?? [];
  const names = tools.map((tool) => tool.name);
  const absent = only?.find((wanted) => !names.includes(wanted));
  const remedy = listing.tools ? `. If it has more, ${ONE_PAGE}` : '';
  if (absent)
    throw new Problem(
      `the MCP server \`${name}\` has no tool \`${absent}\`; it has ${names.join(', ')}${remedy}`,
    );
  return tools.filter((tool) => only?.includes(tool.name) ?? true);
}

/**
 * @param {Json} page The body of a listing: JSON, or the text of a stream of events.
 * @returns {boolean}
 */
function hasNextPage(page) {
  // A quote inside a string has a backslash before it.
  return /[{,]\s*"nextCursor"\s*:\s*"[^"]/.test(asText(page));
}

/**
 * @param {Listed} tool
 * @param {Source} source
 * @param {boolean} isPortable
 * @returns {{ offered: OfferedTool, found: Discovered }}
 */
function describe(tool, source, isPortable) {
  const name = ((source.prefix ?? '') + tool.name).replace(/[^\w-]/g, '_').slice(0, MAX_NAME_LENGTH);
  const { inputSchema, guide } = parametersOf(tool.inputSchema ?? {}, isPortable);
  return {
    offered: {
      name,
      description: tool.description || name,
      inputSchema,
      isOnDemand: source.isOnDemand ?? undefined,
    },
    found: { name, source: source.name, original: tool.name, guide },
  };
}

/**
 * @param {Listing[]} listings
 * @param {Json[]} pages
 * @param {Config} config
 * @returns {Partial<StartRecord>}
 */
function discover(listings, pages, { sources, known, isPortable = false }) {
  const paged = sources.find((_, index) => hasNextPage(pages[index] ?? null));
  if (paged) throw new Problem(`the MCP server \`${paged.name}\` lists its tools in pages, and ${ONE_PAGE}`);
  const described = sources.flatMap((source, index) =>
    wantedTools(listings[index], source).map((tool) => describe(tool, source, isPortable)),
  );
  const offered = [...known, ...described.map((tool) => tool.offered)];
  const repeated = offered.find(
    ({ name }, index) => offered.findIndex((other) => other.name === name) < index,
  );
  if (repeated)
    throw new Problem(
      `two tools are named \`${repeated.name}\`; give an MCP server a \`prefix\`, or leave one out with \`only\``,
    );
  return { offered, catalog: described.map((tool) => tool.found) };
}

/**
 * @param {{ record: Sealed<StartRecord>, listings: Foreign<Listing[]>, pages: Foreign<Json[] | null> }} inputs
 * @param {Config} config
 * @returns {Sealed<StartRecord>}
 */
export function run({ record, listings, pages }, config) {
  const found = orOnProblem(
    () => discover(admit(listings), admit(pages) ?? [], config),
    (reason) => ({ end: failed(reason) }),
  );
  return seal({ ...unseal(record), ...found });
}
