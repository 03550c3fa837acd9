// Reads a result from the output of a task, for each kind of tool.
const fromWorker = (output, changes) => {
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
const fromHostedMcp = ({ result }) => fromMcp(result);
const fromHuman = ({ _agent_answer_id, ...answer }) => ({ value: Object.keys(answer).join() === 'response' ? answer.response : answer });
const fromAgent = ({ result }) => ({ value: result });
const fromMessages = ({ messages }) => ({ value: { messages: messages.map((message) => message.payload) } });
const fromIndex = () => ({ value: 'The document is indexed.' });
const fromSearch = ({ result }) => ({ value: (result ?? []).map(({ docId, text, score, metadata }) => ({ docId, text, score, metadata })) });
const fromMedia = ({ media }) => ({ value: { files: (media ?? []).map((file) => ({ location: file.location, type: file.mimeType })) } });
