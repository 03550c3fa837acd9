// uses: sealed admit inert member
const { end } = JSON.parse($.record);
const done = admit($.log).flatMap((part) => JSON.parse(part)).filter((message) => message.role === 'tool' && !message.seeded);
const report = done.map(({ call_id, name, result }) => '\n' + call_id + ' (' + name + '): ' + asText(result));
const more = '\n\nA plan for this did not work: ' + end.reason + (report.length ? '\nThese steps have run:' + report.join('') : '');
return forMember({ ...JSON.parse($.plan), state: JSON.parse($.context).state }, more);
