// The server has parsed a reply that is a JSON object, and made a list of one that has several parts.
const replyText = (result) => [result ?? ''].flat().map(asText).join('\n');
const cutOff = (finishReason) => {
  const reason = {
    LENGTH: 'the reply reached the token limit; raise `max_tokens`',
    MAX_TOKENS: 'the reply reached the token limit; raise `max_tokens`',
    CONTENT_FILTER: "the provider's content filter ended the reply",
  }[String(finishReason).toUpperCase()];
  return reason && { kind: 'cut_off', reason };
};
const readReply = (output, turn) => {
  const { result, toolCalls, finishReason } = admit(output);
  const calls = (toolCalls ?? []).map(({ taskReferenceName, name, inputParameters }, index) => {
    const { method, ...args } = inputParameters ?? {};
    return { id: taskReferenceName || 'call_' + turn + '_' + index, name: name ?? '', arguments: args };
  });
  return { text: replyText(result), calls, end: cutOff(finishReason) };
};
// The record of a turn that took a shortcut. The worker's outcome holds a result, and changes to the state.
const readShortcut = (turn) => {
  const { taken, output, outcome } = $.shortcut;
  if (taken === 'none') return null;
  const record = readReply(output, turn);
  const { result = { error: "The tool's task ended without a result." }, changes } = JSON.parse(outcome ?? '{}');
  return { ...record, calls: record.calls.map((call) => ({ ...call, result })), changes };
};
