// SWITCH. Acts on the verdict of one of an agent's own guardrails.

/** @import { Foreign, Json, JsonObject, ModelSaid, Sealed, TurnRecord } from '../records.js' */
import { admit, isYes } from '../lib/admit.js';
import { isOpen } from '../lib/conditions.js';
import { lastOutput } from '../lib/reply.js';
import { asText, isRecord, seal, unseal } from '../lib/sealed.js';

/**
 * @typedef {object} Pattern
 * @property {string} source
 * @property {boolean} mustMatch
 * @property {string} reason
 * @property {string | null} replacement
 */

/**
 * @typedef {object} Config
 * @property {string} key What its refusals are counted under.
 * @property {string} name
 * @property {'model' | 'worker' | { pattern: Pattern }} judge
 * @property {boolean} fixes
 * @property {'retry' | 'ask' | 'raise'} otherwise
 * @property {number} maxRetries
 * @property {boolean} keepsText Whether the caller is given the last text that it refused.
 */

/**
 * @param {string} text
 * @param {Pattern} pattern
 * @returns {JsonObject}
 */
function matchPattern(text, { source, mustMatch, reason, replacement }) {
  const pattern = new RegExp(source, 'gu');
  const passed = text.search(pattern) >= 0 === mustMatch;
  return {
    passed,
    reason,
    fixed_output: replacement === null ? null : text.replace(pattern, () => replacement),
  };
}

/**
 * A model may put its JSON among other words.
 * @param {ModelSaid} said
 * @returns {JsonObject}
 */
function readModel(said) {
  const hosted = said.record && unseal(said.record);
  const result = hosted ? !hosted.end && hosted.text : lastOutput(said).result;
  if (isRecord(result)) return result;
  try {
    return JSON.parse(String(result).match(/\{[^]*\}/)?.[0] ?? '{}');
  } catch {
    return {};
  }
}

/**
 * @param {string} text
 * @param {Config['judge']} judge
 * @param {Foreign<JsonObject | null>} said The output of a worker's task, or what a model has said.
 * @returns {JsonObject}
 */
function verdictOf(text, judge, said) {
  if (typeof judge === 'object') return matchPattern(text, judge.pattern);
  const output = admit(said) ?? {};
  if (judge === 'model') return readModel(output);
  return isRecord(output.result) ? output.result : output;
}

/**
 * @param {string} text
 * @param {JsonObject} verdict
 * @param {Config} config
 * @returns {Partial<TurnRecord>}
 */
function consequenceOf(text, verdict, { key, name: guardrail, fixes, otherwise, maxRetries, keepsText }) {
  if (!/^(true|false)$/i.test(String(verdict.passed))) {
    return { end: { kind: 'failed', reason: `the guardrail \`${guardrail}\` gave no verdict` } };
  }
  if (isYes(verdict.passed)) return {};
  if (fixes && (verdict.fixed_output ?? null) !== null) return { text: asText(verdict.fixed_output) };

  const reason = asText(verdict.reason ?? verdict.message ?? 'It gave no reason.');
  if (otherwise === 'ask') return { review: reason };
  if (otherwise === 'raise') return { end: { kind: 'refused', guardrail, reason } };
  return { refusal: { key, guardrail, reason, max_retries: maxRetries, text: keepsText ? text : undefined } };
}

/**
 * @param {{ record: Sealed<TurnRecord>, verdict: Foreign<JsonObject | null> }} inputs
 * @param {Config} config
 * @returns {Sealed<TurnRecord>}
 */
export function run(inputs, config) {
  const record = unseal(inputs.record);
  if (!isOpen(record)) return inputs.record;
  const verdict = verdictOf(record.text, config.judge, inputs.verdict);
  return seal({ ...record, ...consequenceOf(record.text, verdict, config) });
}
