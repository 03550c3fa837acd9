const { end } = JSON.parse($.record);
const done = resultsIn($.log);
const report = done.map(({ call_id, name, result }) => '\n' + call_id + ' (' + name + '): ' + asText(result));
const more = '\n\nA plan for this did not work: ' + end.reason + (report.length ? '\nThese steps have run:' + report.join('') : '');
return forMember({ ...JSON.parse($.plan), state: JSON.parse($.context).state }, more);
