// uses: sealed admit reply
const { result, toolCalls, finishReason } = admit($.output);
const { turn } = JSON.parse($.context);
const calls = (toolCalls ?? []).map((call, index) => {
  const { method, ...args } = call.inputParameters ?? {};
  const named = { id: call.taskReferenceName || 'call_' + turn + '_' + index, name: call.name ?? '' };
  if (!isTooDeep(args, config.maxDepth)) return { ...named, arguments: args };
  return { ...named, arguments: {}, result: { error: 'Invalid arguments: they are nested more than ' + config.maxDepth + ' levels deep' } };
});
return seal({ text: replyText(result), calls, end: cutOff(finishReason) });
