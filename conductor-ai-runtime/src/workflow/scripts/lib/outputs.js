// The result in the output of a call's task, for each kind of tool.

/** @import { Json, JsonObject, StateChanges, ToolKind, ToolResult } from '../records.js' */
import { header } from './http.js';
import { fromInert } from './inert.js';
import { IMAGE_KEY } from './protocol.js';
import { isRecord } from './sealed.js';
import { byteLength } from './size.js';

const NEEDS_HOSTING = 'Conductor passes on only text and images; `Mcp::hosted` reads any reply.';

/** @typedef {ToolResult & { changes?: StateChanges }} Outcome */
/** @typedef {{ [Kind in ToolKind]?: (output: any, seesImages: boolean) => Outcome }} OutputReaders */

/** @typedef {{ type: string, text?: string, resource?: { text?: string }, mimeType?: string, data?: string }} McpContent */

/**
 * @typedef {object} McpOutput
 * @property {McpContent[]} [content]
 * @property {boolean} [isError]
 * @property {Json} [structuredContent]
 */

/**
 * @param {JsonObject} output
 * @returns {Outcome}
 */
export function fromWorker({ _state_updates: updates, _state_removals: removals, ...rest }) {
  const entries = Object.entries(rest).filter(([key]) => !key.startsWith('_agent_'));
  return {
    value: entries.length === 1 && entries[0][0] === 'result' ? entries[0][1] : Object.fromEntries(entries),
    changes: {
      updates: isRecord(updates) ? updates : {},
      removals: Array.isArray(removals) ? removals.map(String) : [],
    },
  };
}

/**
 * @param {McpContent} item
 * @returns {boolean}
 */
function isImage({ type, mimeType }) {
  return type === 'image' && /^image\/(png|jpeg|gif|webp)$/.test(String(mimeType));
}

/**
 * @param {McpOutput} output
 * @param {boolean} seesImages
 * @returns {Outcome}
 */
function fromMcp({ content = [], isError, structuredContent }, seesImages) {
  const shown = seesImages && !isError ? content.filter(isImage) : [];
  const text = content
    .filter((item) => !shown.includes(item))
    .map((item) => item.text ?? item.resource?.text ?? `[${item.type} content, which cannot be shown]`)
    .join('\n');
  if (isError) return { error: text };
  const said = [text || null, structuredContent ?? null].filter((part) => part !== null);
  const images = shown.map(({ mimeType, data }) => ({ [IMAGE_KEY]: `data:${mimeType};base64,${data}` }));
  return { value: images.length || said.length > 1 ? [...said, ...images] : (said[0] ?? '') };
}

/**
 * The server's task keeps only text and images.
 * @param {McpOutput} output
 * @param {boolean} seesImages
 * @returns {Outcome}
 */
function fromServersMcp({ content, isError }, seesImages) {
  if (!content?.length) {
    // A tool that returns nothing looks the same as one that gives only structured content.
    const note = `It gave no text. If it should give more: ${NEEDS_HOSTING}`;
    return isError ? { error: `The call has failed. ${note}` } : { value: `The call has succeeded. ${note}` };
  }
  const noted = content.map((item) =>
    String(item.type).startsWith('resource')
      ? { ...item, text: `[${item.type} content. ${NEEDS_HOSTING}]` }
      : item,
  );
  return fromMcp({ content: noted, isError }, seesImages);
}

/**
 * @param {string} reason Why the server's task has failed.
 * @returns {string}
 */
export function explainMcpFailure(reason) {
  // The URL may hold a key.
  const cause = reason.replace(/(call MCP tool '.*?') on \S+:/g, '$1:');
  const isUnread = /missing 'result' field|contentList|NullPointer/.test(cause);
  return isUnread ? `The call may have run, but its reply was not read. ${NEEDS_HOSTING} (${cause})` : cause;
}

/**
 * @param {{ response: { statusCode: number, body?: Json, headers?: JsonObject | null } }} output
 * @returns {Outcome}
 */
function fromHttp({ response: { statusCode, body = null, headers } }) {
  // Of plain text that begins like JSON, such as "9 to 5", the server keeps only that beginning.
  const isJson = /json/i.test(String(header(headers ?? {}, 'content-type')));
  const isText = !isJson && ['string', 'number'].includes(typeof body);
  const length = Number(String(header(headers ?? {}, 'content-length')));
  if (isText && length > byteLength(String(body)) + '""\r\n'.length) {
    return { error: 'The request was made, but the server cannot pass its reply on intact.' };
  }
  return { value: { status: statusCode, body } };
}

/**
 * @param {JsonObject} output
 * @returns {Outcome}
 */
function fromHuman(output) {
  const answer = { ...output };
  delete answer._agent_answer_id;
  return { value: Object.keys(answer).join() === 'response' ? answer.response : answer };
}

/**
 * @param {{ messages: { payload: Json }[] }} output
 * @returns {Outcome}
 */
function fromMessages({ messages }) {
  return { value: { messages: messages.map((message) => message.payload) } };
}

/**
 * @param {{ result?: JsonObject[] | null }} output
 * @returns {Outcome}
 */
function fromSearch({ result }) {
  return {
    value: (result ?? []).map(({ docId, text, score, metadata }) => ({ docId, text, score, metadata })),
  };
}

/**
 * @param {{ media?: { location: string, mimeType: string }[] | null }} output
 * @returns {Outcome}
 */
function fromMedia({ media }) {
  return {
    value: { files: (media ?? []).map((file) => ({ location: file.location, type: file.mimeType })) },
  };
}

/** @type {OutputReaders} */
export const ALL_OUTPUT_READERS = {
  local: fromWorker,
  external: fromWorker,
  hosted_mcp: ({ result }, seesImages) => fromMcp(result, seesImages),
  mcp: fromServersMcp,
  http: fromHttp,
  human: fromHuman,
  agent: ({ result }) => ({ value: result }),
  foreign_agent: ({ result }) => ({ value: JSON.parse(fromInert(JSON.stringify(result ?? null))) }),
  messages: fromMessages,
  index: () => ({ value: 'The document is indexed.' }),
  search: fromSearch,
  media: fromMedia,
  video: fromMedia,
};
