const record = JSON.parse($.record);
const pending = record.end ? [] : record.calls.filter((call) => !call.result);
const reasons = pending.flatMap((call) => call.review ?? []);
const catalog = JSON.parse($.catalog || '[]');
const owner = (call) => catalog.find((found) => found.name === call.name)?.source ?? call.name;
if (!reasons.length && !pending.some((call) => config.always.includes(owner(call)))) return { needs_approval: false };
return {
  needs_approval: true,
  calls: expose(pending.map((call) => ({ name: call.name, taskReferenceName: call.id, inputParameters: call.arguments }))),
  wait: seal({ kind: 'approval', calls: pending, reasons }),
};
