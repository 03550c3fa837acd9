if (!$.asked) return $.record;
const record = JSON.parse($.record);
const answer = admit($.answer) ?? {};
const reason = asText(answer.reason ?? '');
// Anything but a clear yes runs nothing.
return seal(isYes(answer.approved) ? { ...record, comment: reason } : { ...record, end: { kind: 'rejected', reason } });
