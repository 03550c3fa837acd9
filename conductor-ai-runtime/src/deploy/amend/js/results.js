const record = JSON.parse($.record);
const tasks = admit($.tasks) ?? [];
const changes = [];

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
  return task?.status === 'COMPLETED' ? read[kind](task.output ?? {}, changes) : { error: failure(task) };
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
