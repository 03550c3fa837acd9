// Turns our messages into the server's.
const renderCall = (call) => {
  // The server would take the tool's name from the `method` key of an object among the arguments.
  const entries = Object.entries(isRecord(call.arguments) ? call.arguments : {})
    .map(([key, value]) => [key, isRecord(value) && 'method' in value ? asText(value) : value]);
  return { name: call.name, taskReferenceName: call.id, inputParameters: Object.fromEntries(entries) };
};
const renderMessage = (message, next) => {
  if (message.role === 'tool') {
    const { value, error } = message.result;
    const output = error !== undefined ? { error } : isRecord(value) ? value : { result: value };
    const result = { role: 'tool', toolCalls: [{ name: message.name, taskReferenceName: message.call_id, output }] };
    // The server ends each request with a user message. One of its own would be missing from the next.
    return ['tool', 'user'].includes(next?.role) ? [result] : [result, { role: 'user', message: 'Continue.' }];
  }
  const said = message.text || message.media?.length ? [{ role: message.role, message: message.text, media: message.media ?? [] }] : [];
  return message.tool_calls?.length ? [...said, { role: 'tool_call', toolCalls: message.tool_calls.map(renderCall) }] : said;
};
const render = (messages) => expose(messages.flatMap((message, index) => renderMessage(message, messages[index + 1])));
