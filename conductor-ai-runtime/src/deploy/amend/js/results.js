// uses: sealed admit
const record = JSON.parse($.record);
const tasks = admit($.tasks) ?? [];
const changes = [];

const fromWorker = (output) => {
  const { _state_updates: updates, _state_removals: removals, ...rest } = output;
  changes.push({ updates: isRecord(updates) ? updates : {}, removals: Array.isArray(removals) ? removals : [] });
  const entries = Object.entries(rest).filter(([key]) => !key.startsWith('_agent_'));
  return { value: entries.length === 1 && entries[0][0] === 'result' ? entries[0][1] : Object.fromEntries(entries) };
};
const fromMcp = ({ content = [], isError, structuredContent }) => {
  const text = content.map((item) => item.text ?? item.resource?.text ?? '[' + item.type + ' content, which cannot be shown]').join('\n');
  return isError ? { error: text } : { value: structuredContent ?? text };
};
const byteLength = (text) => unescape(encodeURIComponent(text)).length;
const fromHttp = ({ response: { statusCode, body = null, headers } }) => {
  const header = (wanted) => String(Object.entries(headers ?? {}).find(([name]) => name.toLowerCase() === wanted)?.[1] ?? '');
  // Of plain text that begins like JSON, such as "9 to 5", the server keeps only that beginning.
  const isText = !/json/i.test(header('content-type')) && ['string', 'number'].includes(typeof body);
  const isCut = isText && Number(header('content-length')) > byteLength(String(body)) + '""\r\n'.length;
  return isCut ? { error: 'The request was made, but the server cannot pass its reply on intact.' } : { value: { status: statusCode, body } };
};
const files = ({ media }) => ({ value: { files: (media ?? []).map((file) => ({ location: file.location, type: file.mimeType })) } });
const read = {
  local: fromWorker,
  external: fromWorker,
  mcp: fromMcp,
  hosted_mcp: ({ result }) => fromMcp(result),
  http: fromHttp,
  human: ({ _agent_answer_id, ...answer }) => ({ value: Object.keys(answer).join() === 'response' ? answer.response : answer }),
  agent: ({ result }) => ({ value: result }),
  pull_workflow_messages: ({ messages }) => ({ value: { messages: messages.map((message) => message.payload) } }),
  rag_index: () => ({ value: 'The document is indexed.' }),
  rag_search: ({ result }) => ({ value: (result ?? []).map(({ docId, text, score, metadata }) => ({ docId, text, score, metadata })) }),
};
const failure = (task) => {
  const { error, response, end } = task?.output ?? {};
  if (typeof end === 'string' && task.taskType === 'SUB_WORKFLOW') {
    const { kind, reason } = JSON.parse(end);
    return 'The agent gave no answer (' + kind.replace('_', ' ') + '). ' + (reason ?? '');
  }
  return asText(error ?? (typeof response === 'string' ? response : task?.reasonForIncompletion) ?? 'The tool failed, and gave no reason.');
};
const resultOf = ({ reference, kind, error, transfer }) => {
  if (error) return { error };
  if (transfer) {
    record.transfer ??= transfer;
    return { value: record.transfer.to + ' takes over.' };
  }
  const task = tasks.find((task) => task.referenceTaskName.split('__')[0] === reference);
  return task?.status === 'COMPLETED' ? (read[kind] ?? files)(task.output ?? {}) : { error: failure(task) };
};
const withinLimit = (result) => {
  if (isTooDeep(result.value, config.maxDepth)) return { error: 'The result is nested more than ' + config.maxDepth + ' levels deep.' };
  const json = JSON.stringify(result.value ?? result.error ?? null);
  const bytes = json.length * 3 <= config.maxBytes ? 0 : byteLength(json);
  return bytes <= config.maxBytes ? result : { error: 'The result is ' + bytes + ' bytes, and the limit is ' + config.maxBytes + '. Ask for less at a time.' };
};

JSON.parse($.plan).forEach((planned, index) => {
  if (planned) record.calls[index].result = withinLimit(resultOf(planned));
});
return seal({ ...record, changes });
