const { end } = JSON.parse($.record);
const how = end.kind.replace('_', ' ') + (end.guardrail ? ' by `' + end.guardrail + '`' : '');
return { reason: expose(end.reason ? how + ': ' + end.reason : how), end: seal(end) };
