// The scripts' side of `cases.json`. Rust reads it through `src/protocol/cases.rs`.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { URL } from 'node:url';

import { compacted, decide, transcriptOf } from '../lib/compaction.js';
import { guard } from '../lib/expose.js';
import { saysTooLong } from '../lib/failure.js';
import { httpRequest } from '../lib/http.js';
import { fromInert, toInert } from '../lib/inert.js';
import { withinLimits } from '../lib/limits.js';
import { Problem } from '../lib/problem.js';
import * as protocol from '../lib/protocol.js';
import { restoreArguments } from '../lib/restore.js';
import { asText, seal, unseal } from '../lib/sealed.js';
import { storedSize } from '../lib/size.js';
import { run as failure } from '../steps/failure.js';
import { run as results } from '../steps/results.js';
import { run as verdict } from '../steps/verdict.js';
import { foreign, withSecrets } from './server.js';

const cases = JSON.parse(readFileSync(new URL('../cases.json', import.meta.url)));

test('constants', () => assert.deepEqual({ ...protocol }, cases.constants));

test('sealing', () => {
  for (const { json, sealed } of cases.sealing) {
    assert.equal(seal(unseal(sealed)), sealed);
    assert.equal(asText(unseal(sealed)), json);
  }
});

test('outputs', () => {
  for (const { kind, output, hasFailed, reason, result } of cases.outputs) {
    const task = {
      referenceTaskName: 'call_1_0',
      taskType: kind === 'agent' ? 'SUB_WORKFLOW' : 'SIMPLE',
      status: hasFailed ? 'COMPLETED_WITH_ERRORS' : 'COMPLETED',
      reasonForIncompletion: reason ?? null,
    };
    const inputs = {
      record: seal({ text: '', calls: [{}] }),
      plan: seal([{ reference: 'call_1_0', kind }]),
      room: 10000,
      tasks: foreign([task]),
      outputs: foreign([output]),
    };
    assert.deepEqual(unseal(results(inputs, {})).calls[0].result, result);
  }
});

test('guarding', () => {
  for (const { text, guarded } of cases.guarding) {
    assert.deepEqual([guard(text), withSecrets(guarded)], [guarded, text]);
  }
});

test('inert text', () => {
  for (const { text, inert } of cases.inert)
    assert.deepEqual([toInert(text), fromInert(inert)], [inert, text]);
});

test('limits', () => {
  for (const { text, times, depth, error } of cases.limits) {
    const value = Array.from({ length: depth }).reduce((inner) => [inner], text.repeat(times));
    assert.equal(withinLimits({ value }).error ?? null, error);
  }
});

test('decoding', () => {
  for (const { about, guide, calls } of cases.decoding) {
    for (const { given, decoded, parsed, error } of calls) {
      const restore = () => restoreArguments(given, guide, false);
      if (error) assert.throws(restore, (problem) => problem.message.includes(error), about);
      else assert.deepEqual(restore(), { args: decoded, parsed }, about);
    }
  }
});

test('verdicts', () => {
  for (const { source, mustMatch, replacement, texts } of cases.verdicts) {
    const judge = { pattern: { source, mustMatch, replacement, reason: 'No.' } };
    for (const { text, becomes } of texts) {
      const inputs = { record: seal({ text, calls: [] }) };
      const record = unseal(verdict(inputs, { name: 'g', judge, fixes: true, otherwise: 'raise' }));
      assert.equal(record.end ? null : record.text, becomes, source);
    }
  }
});

test('URLs', () => {
  for (const { arguments: args, requested, ...options } of cases.urls) {
    const request = () =>
      httpRequest({ ...options, headers: {}, hasBody: options.method === 'POST', body: null }, args);
    if (requested === null) assert.throws(request, Problem);
    else assert.equal(request().uri, requested);
  }
});

test('failures', () => {
  for (const { reason, isPassing, kind } of cases.failures) {
    assert.equal(saysTooLong(reason), kind === 'context_too_long', reason);
    assert.equal(failure({ reason }, { isRetried: true }), isPassing ? 'passing' : 'lasting', reason);
    assert.equal(failure({ reason }, { isRetried: false }), 'lasting');
  }
});

test('sizes', () => {
  for (const { text, stored } of cases.sizes) assert.equal(storedSize(text), stored, text);
});

test('compaction', () => {
  const { decisions, entries, results, transcripts } = cases.compaction;
  for (const { name, entries, threshold, isTooLong, decision } of decisions)
    assert.deepEqual(decide(entries, threshold, isTooLong), decision, name);
  for (const { from, summary, becomes } of results)
    assert.deepEqual(compacted(entries, from, summary), becomes);
  for (const { limit, text } of transcripts) assert.equal(transcriptOf(entries, limit), text);
});
