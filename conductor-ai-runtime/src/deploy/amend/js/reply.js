// uses: sealed admit
const { result, toolCalls, finishReason } = admit($.output);
const { turn } = JSON.parse($.context);
// The server has parsed a reply that is a JSON object, and made a list of one that has several parts.
const text = [result ?? ''].flat().map(asText).join('\n');
const calls = (toolCalls ?? []).map((call, index) => {
  const { method, ...args } = call.inputParameters ?? {};
  const named = { id: call.taskReferenceName || 'call_' + turn + '_' + index, name: call.name ?? '' };
  if (!isTooDeep(args, config.maxDepth)) return { ...named, arguments: args };
  return { ...named, arguments: {}, result: { error: 'Invalid arguments: they are nested more than ' + config.maxDepth + ' levels deep' } };
});
const cutOff = {
  LENGTH: 'the reply reached the token limit; raise `max_tokens`',
  MAX_TOKENS: 'the reply reached the token limit; raise `max_tokens`',
  CONTENT_FILTER: "the provider's content filter ended the reply",
}[String(finishReason).toUpperCase()];
return seal({ text, calls, end: cutOff && { kind: 'cut_off', reason: cutOff } });
