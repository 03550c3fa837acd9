import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { test } from 'node:test';
import { URL } from 'node:url';
import { runInNewContext } from 'node:vm';

import { seal } from '../lib/sealed.js';
import { SECRET, withSecrets } from './server.js';

const BUNDLE = new URL('../bundle/', import.meta.url);
const source = (file) => readFileSync(new URL(file, BUNDLE), 'utf8');

test('each script is one function, with nothing in it for the server to expand', () => {
  for (const file of readdirSync(BUNDLE)) {
    assert.ok(!source(file).includes('${'), file);
    assert.equal(typeof runInNewContext(source(file)), 'function', file);
  }
});

test('a bundled script needs nothing but its inputs and its config', () => {
  const shown = runInNewContext(source('content.js'))(
    { record: seal({ text: SECRET }) },
    { heading: 'Text: ' },
  );
  assert.equal(withSecrets(shown.content), `Text: ${SECRET}`);
});
