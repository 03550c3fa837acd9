const { result, finishReason } = admit($.output);
const ends = { TOOL_CALLS: { kind: 'turn_limit', reason: 'the external agent had not finished' } };
const end = result === undefined ? { kind: 'rejected' } : ends[finishReason] ?? cutOff(finishReason);
return seal({ text: end ? '' : fromInert(replyText(result)), calls: [], end });
