import assert from 'node:assert/strict';
import { test } from 'node:test';

import { parametersOf } from '../lib/parameters.js';
import { restoreArguments } from '../lib/restore.js';

const text = { type: 'string' };
const SCHEMA = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  additionalProperties: false,
  $defs: {
    Edit: { type: 'object', properties: { old: text, line: { type: 'integer' } }, required: ['old'] },
    Tree: { properties: { label: text, children: { type: 'array', items: { $ref: '#/$defs/Tree' } } } },
  },
  properties: {
    edits: { type: 'array', items: { $ref: '#/$defs/Edit' } },
    note: { anyOf: [text, { type: 'null' }], default: null, description: 'Why.' },
    head: { type: 'integer', minimum: 1 },
    id: { type: ['string', 'integer'] },
    labels: { type: 'object', additionalProperties: text },
    tree: { allOf: [{ $ref: '#/$defs/Tree' }] },
    'dry-run': { oneOf: [{ const: 'yes' }, { const: 'no' }] },
    method: text,
    method_: text,
  },
  required: ['edits'],
};

const restored = (given, isPortable) =>
  restoreArguments(given, parametersOf(SCHEMA, isPortable).guide, false).args;

test('a string stays one at any depth, and null is kept only where it is allowed', () => {
  for (const [given, expected] of [
    [{ edits: [{ old: [1, 2], line: null }] }, { edits: [{ old: '[1,2]' }] }],
    [{ note: { a: 1 } }, { note: '{"a":1}' }],
    [{ note: null, head: null }, { note: null }],
    [{ id: [7] }, { id: '[7]' }],
    [{ id: 7 }, { id: 7 }],
    [{ labels: { a: [1] } }, { labels: { a: '[1]' } }],
    [{ tree: { children: [{ label: [1] }] } }, { tree: { children: [{ label: '[1]' }] } }],
    [
      { method__: 'a', method_: 'b', other: null },
      { method: 'a', method_: 'b', other: null },
    ],
  ]) {
    assert.deepEqual(restored(given, false), expected);
  }
});

test('the portable form has one type on each node, and its arguments are restored', () => {
  const { properties, ...root } = parametersOf(SCHEMA, true).inputSchema;
  assert.deepEqual(root, { type: 'object', required: ['edits'] });
  assert.deepEqual(properties.edits.items, SCHEMA.$defs.Edit);
  assert.deepEqual(properties.note, { type: 'string', description: 'Why.\ndefault: null.' });
  assert.deepEqual(properties.dry_run, { type: 'string', enum: ['yes', 'no'] });
  assert.match(properties.labels.description, /^JSON text that fits this schema: .*additionalProperties/);
  assert.deepEqual(restored({ labels: '{"a": "b"}', dry_run: 'yes' }, true), {
    labels: { a: 'b' },
    'dry-run': 'yes',
  });
});

test('references that repeat without end, or lead nowhere, are left as they are', () => {
  const twice = (next) => ({ properties: { a: { $ref: next }, b: { $ref: next } } });
  const $defs = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [n, twice(`#/$defs/${n + 1}`)]));
  const properties = {
    loop: { $ref: '#/properties/loop' },
    lost: { $ref: '%ff' },
    wide: { $ref: '#/$defs/0' },
  };
  const { guide } = parametersOf({ $defs, properties }, false);
  assert.ok(JSON.stringify(guide).length < 200000);
  assert.deepEqual(restoreArguments({ loop: [1], lost: null }, guide, false).args, { loop: [1], lost: null });
});

test('a schema with a union at its root is offered to every model in the portable form', () => {
  const variant = (name) => ({ type: 'object', properties: { [name]: text }, required: [name] });
  const beside = {
    properties: { id: text, name: text },
    anyOf: [{ required: ['id'] }, { required: ['name'] }],
  };
  for (const schema of [{ anyOf: [variant('id'), variant('name')] }, beside]) {
    const expected = { type: 'object', properties: { id: text, name: text }, required: [] };
    assert.deepEqual(parametersOf(schema, false).inputSchema, expected);
  }
});
