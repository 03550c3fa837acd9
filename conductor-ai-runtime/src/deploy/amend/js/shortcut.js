// Plain text has nothing for the server to fill in, and nothing that sealing would mend.
const isPlain = (value, levels) => typeof value === 'string'
  ? !/[$][{]|\p{Surrogate}/u.test(value)
  : !value?.[Symbol.iterator] || (levels > 0 && Array.from(value).every((item) => isPlain(item, levels - 1)));
if (!isPlain($.output, config.maxDepth)) return 'none';

const [call, ...others] = $.output.toolCalls ?? [];
if (!call) return config.answer;
const index = config.tools.indexOf(call.name);
return index < 0 || others.length || !call.taskReferenceName || cutOff($.output.finishReason) ? 'none' : config.prefix + index;
