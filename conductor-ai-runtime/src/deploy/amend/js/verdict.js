const record = JSON.parse($.record);
if (!isOpen(record)) return $.record;

const matchPattern = ({ source, mustMatch, reason, replacement }) => {
  const pattern = new RegExp(source, 'gu');
  const passed = (record.text.search(pattern) >= 0) === mustMatch;
  return { passed, reason, fixed_output: replacement === null ? null : record.text.replace(pattern, () => replacement) };
};
const readModel = (result) => {
  try {
    return isRecord(result) ? result : JSON.parse(String(result).match(/\{[^]*\}/)[0]);
  } catch {
    return {};
  }
};
const said = config.pattern ? matchPattern(config.pattern) : admit($.verdict) ?? {};
const verdict = config.isModel ? readModel(said.result) : isRecord(said.result) ? said.result : said;

if (!['true', 'false'].includes(String(verdict.passed).toLowerCase())) {
  return seal({ ...record, end: { kind: 'failed', reason: 'the guardrail `' + config.name + '` gave no verdict' } });
}
if (isYes(verdict.passed)) return $.record;
if (config.fixes && (verdict.fixed_output ?? null) !== null) return seal({ ...record, text: asText(verdict.fixed_output) });

const reason = asText(verdict.reason ?? verdict.message ?? 'It gave no reason.');
const consequence = {
  retry: { refusal: { key: config.key, guardrail: config.name, reason, max_retries: config.maxRetries, text: config.keepsText ? record.text : undefined } },
  ask: { review: reason },
  raise: { end: { kind: 'refused', guardrail: config.name, reason } },
};
return seal({ ...record, ...consequence[config.otherwise] });
