// Turns our messages into those of the server's model task.

/** @import { Entry, Json, Returned, Said, ServerMessage, ToolCall } from '../records.js' */
import { SECRET_REFERENCE, expose, guard } from './expose.js';
import { IMAGE_KEY } from './protocol.js';
import { asText, isRecord, mapValues } from './sealed.js';

/**
 * @param {ToolCall} call
 * @returns {unknown}
 */
function renderCall({ id, name, arguments: args }) {
  // The server would take the tool's name from the `method` key of an object among the arguments.
  const inputParameters = mapValues(isRecord(args) ? args : {}, (value) =>
    isRecord(value) && 'method' in value ? asText(value) : value,
  );
  return expose({ name, taskReferenceName: id, inputParameters });
}

/**
 * @param {Json | undefined} value
 * @returns {boolean}
 */
function namesSecretInKey(value) {
  if (value === null || typeof value !== 'object') return false;
  return Object.entries(value).some(
    ([key, item]) => key.includes(SECRET_REFERENCE) || namesSecretInKey(item),
  );
}

/**
 * The server would send an image's bytes as text.
 * @param {Json} value
 * @returns {Json}
 */
export function withoutImages(value) {
  if (Array.isArray(value)) return value.map(withoutImages);
  if (!isRecord(value)) return value;
  return IMAGE_KEY in value ? '[image content, which cannot be shown]' : mapValues(value, withoutImages);
}

/**
 * @param {Returned} entry
 * @returns {unknown}
 */
function renderResult({ call_id, name, result: { value: returned = null, error } }) {
  const value = withoutImages(returned);
  // A key cannot be guarded, and becomes text when the server condenses the conversation.
  const shown = namesSecretInKey(value) ? asText(value) : value;
  const output = error !== undefined ? { error } : isRecord(shown) ? shown : { result: shown };
  return expose({ name, taskReferenceName: call_id, output });
}

/**
 * @param {Said} entry
 * @param {string} message
 * @returns {ServerMessage[]}
 */
function renderSaid({ role, text, media = [], tool_calls: calls = [] }, message) {
  const said = text || media.length ? [{ role, message, media: expose(media) }] : [];
  return calls.length ? [...said, { role: 'tool_call', toolCalls: calls.map(renderCall) }] : said;
}

/**
 * @param {Entry[]} entries
 * @param {(entry: Said, index: number) => string} textOf What stands for the text of a message.
 * @returns {ServerMessage[]}
 */
export function render(entries, textOf = (entry) => guard(entry.text)) {
  /** @type {ServerMessage[]} */
  const messages = [];
  let results = [];
  for (const [index, entry] of entries.entries()) {
    if (entry.role !== 'tool') {
      messages.push(...renderSaid(entry, textOf(entry, index)));
      continue;
    }
    results.push(renderResult(entry));
    const next = entries[index + 1]?.role;
    if (next === 'tool') continue;
    // Gemini and bedrock want all the results of a turn in one message.
    messages.push({ role: 'tool', toolCalls: results });
    results = [];
    // The server ends each request with a user message. One of its own would be missing from the next.
    if (next !== 'user') messages.push({ role: 'user', message: 'Continue.' });
  }
  return messages;
}
