// Reads the JSON Schema of a discovered tool. No worker may be there to do that, and the tool's own
// server enforces it, so this is lenient: what it cannot follow, it leaves as it is.

/** @import { Json, JsonObject } from '../records.js' */
import { isRecord } from './sealed.js';

/** References can repeat a part without end, so one tool is followed only this far. */
const MAX_NODES = 2000;
const MAX_DEPTH = 16;
const MAX_NESTING = 30;

/**
 * What a place in the arguments takes, with references and combinations resolved.
 * @typedef {object} Shape
 * @property {JsonObject[]} variants Each has one `type`, or none if it takes anything. Null is not among them.
 * @property {boolean} nullable
 * @property {Json[]} sources The schemas that it is read from.
 * @property {Field[]} fields Of the variants that are objects.
 * @property {Shape} [rest] Of their other keys.
 * @property {Shape} [item] Of the variants that are lists.
 */

/** @typedef {{ name: string, shape: Shape, isRequired: boolean }} Field */

/**
 * @param {Json | undefined} value
 * @returns {Json[]}
 */
export function listOf(value) {
  return Array.isArray(value) ? value : [];
}

/**
 * @param {Json | undefined} value
 * @returns {JsonObject}
 */
function recordOf(value) {
  return isRecord(value) ? value : {};
}

/**
 * @param {Json} value
 * @returns {string}
 */
function typeOf(value) {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  return typeof value === 'object' && !isRecord(value) ? 'number' : typeof value;
}

/**
 * @param {JsonObject} schema
 * @returns {(Json | undefined)[]}
 */
function typesOf(schema) {
  if (schema.type) return [schema.type].flat();
  if (schema.enum) return [...new Set(listOf(schema.enum).map(typeOf))];
  if (schema.properties) return ['object'];
  return [schema.items ? 'array' : undefined];
}

/**
 * @param {JsonObject} root
 * @param {string} reference
 * @returns {Json | undefined}
 */
function referredTo(root, reference) {
  const [base, ...path] = reference.split('/');
  const keyOf = (/** @type {string} */ part) =>
    part
      .replace(/(%[\da-f]{2})+/gi, (escapes) => orAsIs(decodeURIComponent, escapes))
      .replaceAll('~1', '/')
      .replaceAll('~0', '~');
  /** @type {any} */
  const start = base === '#' ? root : undefined;
  return path.reduce((within, part) => within?.[keyOf(part)], start);
}

/**
 * @param {(text: string) => string} change
 * @param {string} text
 * @returns {string}
 */
function orAsIs(change, text) {
  try {
    return change(text);
  } catch {
    return text;
  }
}

/**
 * @param {JsonObject} outer
 * @param {JsonObject} inner
 * @returns {JsonObject}
 */
function both(outer, inner) {
  /** @type {JsonObject} */
  const merged = { ...inner, ...outer, ...(inner.type && { type: inner.type }) };
  if (outer.properties && inner.properties)
    merged.properties = { ...recordOf(outer.properties), ...recordOf(inner.properties) };
  if (outer.required && inner.required)
    merged.required = [...listOf(outer.required), ...listOf(inner.required)];
  return merged;
}

/**
 * @param {JsonObject} root
 * @returns {Shape}
 */
export function shapeOf(root) {
  let nodes = 0;

  /**
   * @param {Json | undefined} given
   * @param {number} depth
   * @returns {JsonObject[]}
   */
  function alternatives(given, depth) {
    if (++nodes > MAX_NODES || depth > MAX_DEPTH) return [{}];
    const { $ref, allOf, anyOf, oneOf, ...own } = recordOf(given);
    const inner = (/** @type {Json | undefined} */ schema) => alternatives(schema, depth + 1);
    const demands = [
      typeof $ref === 'string' ? inner(referredTo(root, $ref)) : [],
      ...listOf(allOf).map(inner),
      listOf(anyOf).flatMap(inner),
      listOf(oneOf).flatMap(inner),
    ].filter((demand) => demand.length);
    if (demands.reduce((count, demand) => count * demand.length, 1) > MAX_NODES) return [{}];
    if ('const' in own) own.enum = [own.const];
    return demands.reduce(
      (all, demand) => all.flatMap((one) => demand.map((other) => both(one, other))),
      [own],
    );
  }

  /**
   * @param {Json[]} sources
   * @param {Json[]} above The sources of the places that this one is in.
   * @returns {Shape}
   */
  function read(sources, above) {
    const all = sources
      .flatMap((source) => alternatives(source, 0))
      .flatMap((schema) => typesOf(schema).map((type) => (type ? { ...schema, type } : schema)));
    const variants = all.filter(({ type }) => type !== 'null');
    const nullable = all.some(({ type, nullable }) => !type || type === 'null' || nullable === true);
    const isRecursive = sources.some((source) => isRecord(source) && above.includes(source));
    if (isRecursive || above.length > MAX_NESTING) return { variants, nullable, sources, fields: [] };

    const inner = (/** @type {(Json | undefined)[]} */ schemas) => {
      const given = /** @type {Json[]} */ (schemas.filter(Boolean));
      return given.length ? read(given, [...above, ...sources]) : undefined;
    };
    const objects = variants.filter(({ type }) => type === 'object');
    const lists = variants.filter(({ type }) => type === 'array');
    const entries = objects.flatMap(({ properties }) => Object.entries(recordOf(properties)));
    const fields = [...new Set(entries.map(([name]) => name))].map((name) => ({
      name,
      shape: read(
        entries.flatMap(([key, schema]) => (key === name ? [schema] : [])),
        [...above, ...sources],
      ),
      isRequired: objects.every(({ required }) => listOf(required).includes(name)),
    }));
    const rest = inner(
      objects.flatMap((object) => [
        object.additionalProperties,
        ...Object.values(recordOf(object.patternProperties)),
      ]),
    );
    const item = inner(
      lists.flatMap(({ prefixItems, items }) => [...listOf(prefixItems), ...[items].flat()]),
    );
    return { variants, nullable, sources, fields, rest, item };
  }

  return read([{ ...root, type: 'object' }], []);
}
