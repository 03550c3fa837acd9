const record = readReply($.output, JSON.parse($.context).turn);
const result = { error: 'Invalid arguments: they are nested more than ' + config.maxDepth + ' levels deep' };
const calls = record.calls.map((call) => isTooDeep(call.arguments, config.maxDepth) ? { ...call, arguments: {}, result } : call);
return seal({ ...record, calls });
