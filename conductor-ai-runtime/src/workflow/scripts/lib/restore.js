// Undoes what the schema and the server did to arguments that no worker of ours will decode.

/** @import { FieldsGuide, Guide, Json, JsonObject } from '../records.js' */
import { Problem } from './problem.js';
import { asText, isRecord } from './sealed.js';

/**
 * @typedef {object} Restoring
 * @property {boolean} decoded Whether a worker has read its JSON text already.
 * @property {boolean} parsed Set on finding a string that the server has parsed as JSON.
 */

/**
 * @param {string} text
 * @returns {Json}
 */
function parsedIfJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/**
 * @param {Json} value
 * @param {Guide} guide
 * @param {string} path
 * @param {Restoring} restoring
 * @returns {Json}
 */
function restore(value, guide, path, restoring) {
  if (value === null || guide === 'keep') return value;
  if (guide === 'json') return typeof value === 'string' && !restoring.decoded ? parsedIfJson(value) : value;
  if (guide === 'text' || guide === 'scalar') {
    const isParsed = Array.isArray(value) || isRecord(value);
    restoring.parsed ||= isParsed;
    return isParsed || guide === 'text' ? asText(value) : value;
  }
  if ('items' in guide) {
    return Array.isArray(value) ? value.map((item) => restore(item, guide.items, path, restoring)) : value;
  }
  return isRecord(value) ? restoreFields(value, guide.fields, path, restoring) : value;
}

/**
 * @param {JsonObject} object
 * @param {FieldsGuide} guide
 * @param {string} path
 * @param {Restoring} restoring
 * @returns {JsonObject}
 */
function restoreFields(object, { listed, open, rest = 'keep' }, path, restoring) {
  const given = new Map(Object.entries(object));
  const isListed = (/** @type {string} */ key) =>
    listed.some(({ name, offered }) => key === name || key === offered);
  const restored = [...given]
    .filter(([key]) => open && !isListed(key))
    .map(([key, value]) => [key, restore(value, rest, `${path}${key}.`, restoring)]);
  for (const { name, offered, needed, nullable, guide } of listed) {
    const value = given.get(given.has(offered) ? offered : name);
    if (value !== null && value !== undefined) {
      restored.push([name, restore(value, guide, `${path}${offered}.`, restoring)]);
    } else if (needed) {
      throw new Problem(`Invalid arguments: \`${path}${offered}\` is missing.`);
    } else if (value === null && nullable) {
      restored.push([name, null]);
    }
  }
  return Object.fromEntries(restored);
}

/**
 * @param {JsonObject} given
 * @param {Guide} guide
 * @param {boolean} decoded
 * @returns {{ args: JsonObject, parsed: boolean }}
 */
export function restoreArguments(given, guide, decoded) {
  const restoring = { decoded, parsed: false };
  const args = /** @type {JsonObject} */ (restore(given, guide, '', restoring));
  return { args, parsed: restoring.parsed };
}
