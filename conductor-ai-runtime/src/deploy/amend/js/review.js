const { review, ...record } = JSON.parse($.record);
if (review === undefined) return $.record;
const answer = admit($.answer) ?? {};
if (typeof answer.edited_output === 'string') return seal({ ...record, text: answer.edited_output });
if (isYes(answer.approved)) return seal(record);
return seal({ ...record, end: { kind: 'refused', guardrail: config.name, reason: asText(answer.reason || review) } });
