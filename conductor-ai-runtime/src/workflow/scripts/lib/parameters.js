// How the parameters of a discovered tool are offered, and the guide that restores its arguments.

/** @import { Guide, Json, JsonObject } from '../records.js' */
/** @import { Field, Shape } from './schema.js' */
import { listOf, shapeOf } from './schema.js';
import { asText, isRecord } from './sealed.js';

/** Those of `conductor-ai/src/schema/rules.rs` that hold no schema. */
const PORTABLE_LIMITS = ['minimum', 'maximum', 'minLength', 'maxLength', 'pattern', 'minItems', 'maxItems'];
const NOTED = ['format', 'default', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf', 'uniqueItems'];
const MAX_NAME_LENGTH = 64;
const MAX_NOTE_LENGTH = 4000;

/** @typedef {{ inputSchema: JsonObject, guide: Guide }} Parameters */

/**
 * @param {Shape} shape
 * @returns {Json[]}
 */
function typesOf({ variants }) {
  return [...new Set(variants.map(({ type }) => type ?? 'any'))];
}

/**
 * Whether the portable form cannot say it, so that it is a string that holds JSON.
 * @param {Shape} shape
 * @returns {boolean}
 */
function isJsonText(shape) {
  const [type, ...others] = typesOf(shape);
  if (others.length) return true;
  if (type === 'object') return !shape.fields.length || shape.variants.length > 1;
  if (type === 'array') return !shape.item;
  return !['string', 'number', 'integer', 'boolean'].includes(String(type));
}

/**
 * The server overwrites an argument named `method`.
 * @param {Field[]} fields
 * @param {boolean} isRoot
 * @param {boolean} isPortable
 * @returns {(Field & { offered: string })[]}
 */
function named(fields, isRoot, isPortable) {
  const taken = new Set([...fields.map(({ name }) => name), ...(isRoot ? ['method'] : [])]);
  return fields.map((field) => {
    const { name } = field;
    let offered = name;
    if (isPortable && !/^[a-z_]\w{0,63}$/i.test(name))
      offered = name.replace(/\W|^(?=\d|$)/g, '_').slice(0, MAX_NAME_LENGTH - 4);
    if (offered !== name || (isRoot && name === 'method')) while (taken.has(offered)) offered += '_';
    taken.add(offered);
    return { ...field, offered };
  });
}

/**
 * @param {Shape} shape
 * @param {boolean} isPortable
 * @param {boolean} [isRoot]
 * @returns {Guide}
 */
function guideOf(shape, isPortable, isRoot = false) {
  if (isPortable && !isRoot && isJsonText(shape)) return 'json';
  const types = typesOf(shape);
  const has = (/** @type {string} */ type) => types.includes(type);
  if (has('any') || (has('object') && has('array'))) return 'keep';
  if (has('array')) return shape.item ? { items: guideOf(shape.item, isPortable) } : 'keep';
  if (!has('object')) {
    if (!has('string')) return 'keep';
    return types.length === 1 ? 'text' : 'scalar';
  }
  const listed = named(shape.fields, isRoot, isPortable).map(({ name, offered, shape: inner }) => ({
    name,
    offered,
    needed: false,
    guide: guideOf(inner, isPortable),
    ...(inner.nullable && { nullable: true }),
  }));
  return { fields: { listed, open: true, ...(shape.rest && { rest: guideOf(shape.rest, false) }) } };
}

/**
 * @param {Shape} shape
 * @param {JsonObject} definitions
 * @param {boolean} [isRoot]
 * @returns {JsonObject}
 */
function portable(shape, definitions, isRoot = false) {
  const [first = {}] = shape.variants;
  const notes = typeof first.description === 'string' ? [first.description] : [];
  const described = (/** @type {JsonObject} */ schema) =>
    notes.length ? { ...schema, description: notes.join('\n') } : schema;
  if (!isRoot && isJsonText(shape)) {
    const whole = { anyOf: shape.sources, ...(asText(shape.sources).includes('"$ref"') && definitions) };
    notes.push(`JSON text that fits this schema: ${asText(whole)}`.slice(0, MAX_NOTE_LENGTH));
    return described({ type: 'string' });
  }
  // A limit of one variant need not hold for the others.
  const shared = (/** @type {string} */ key) =>
    key in first && shape.variants.every((variant) => asText(variant[key] ?? null) === asText(first[key]));
  /** @type {JsonObject} */
  const schema = Object.fromEntries(PORTABLE_LIMITS.filter(shared).map((key) => [key, first[key]]));
  schema.type = isRoot ? 'object' : first.type;
  notes.push(...NOTED.filter(shared).map((key) => `${key}: ${asText(first[key])}.`));
  if (shape.variants.every((variant) => variant.enum)) {
    const values = shape.variants
      .flatMap((variant) => listOf(variant.enum))
      .filter((value) => value !== null);
    if (schema.type === 'string') schema.enum = values.filter((value) => typeof value === 'string');
    else notes.push(`One of ${asText(values)}.`);
  }
  if (shape.item) schema.items = portable(shape.item, definitions);
  if (schema.type === 'object') {
    const fields = named(shape.fields, isRoot, true);
    schema.properties = Object.fromEntries(
      fields.map((field) => [field.offered, portable(field.shape, definitions)]),
    );
    schema.required = fields.filter((field) => field.isRequired).map((field) => field.offered);
  }
  return described(schema);
}

/**
 * @param {JsonObject} schema
 * @param {Shape} shape
 * @returns {JsonObject}
 */
function asGiven(schema, shape) {
  const names = new Map(named(shape.fields, true, false).map(({ name, offered }) => [name, offered]));
  const offered = (/** @type {Json} */ name) => names.get(String(name)) ?? String(name);
  const properties = Object.entries(isRecord(schema.properties) ? schema.properties : {});
  return {
    ...schema,
    type: 'object',
    properties: Object.fromEntries(properties.map(([key, property]) => [offered(key), property])),
    required: listOf(schema.required).map(offered),
  };
}

/**
 * @param {JsonObject} listed The schema in the server's listing.
 * @param {boolean} needsPortable Whether a model takes only the subset of JSON Schema that all providers do.
 * @returns {Parameters}
 */
export function parametersOf(listed, needsPortable) {
  const schema = Object.fromEntries(Object.entries(listed).filter(([, value]) => value !== null));
  // No provider takes these at the root.
  const isPortable = needsPortable || ['anyOf', 'oneOf', 'allOf', 'not', '$ref'].some((key) => key in schema);
  const shape = shapeOf(schema);
  const definitions = Object.fromEntries(
    Object.entries(schema).filter(([key]) => key === '$defs' || key === 'definitions'),
  );
  return {
    inputSchema: isPortable ? portable(shape, definitions, true) : asGiven(schema, shape),
    guide: guideOf(shape, isPortable, true),
  };
}
