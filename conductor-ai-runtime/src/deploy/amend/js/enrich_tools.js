const record = JSON.parse($.record);
const { session, state, turn } = JSON.parse($.context);
const dynamicTasks = [];

const sources = (name) => config.tools.find((tool) => tool.name === name);
const tools = [
  ...config.tools.filter((tool) => !tool.kind.endsWith('mcp')),
  ...JSON.parse($.catalog || '[]').map(({ name, source, ...found }) => ({ ...sources(source), ...found, offered: name })),
];
const dispatch = (call, index) => {
  const names = tools.map((tool) => tool.offered ?? tool.name);
  const tool = tools[names.indexOf(call.name)];
  if (!tool) throw 'There is no tool `' + call.name + '`. The tools are: ' + names.join(', ') + '.';
  const missing = tool.credentials.find((name) => $.secrets.containsKey(name) && !$.secrets.get(name));
  if (missing) throw 'the credential `' + missing + "` is missing; add it to the server's secrets";
  const given = isRecord(call.arguments) ? call.arguments : {};
  if (tool.kind === 'transfer') return { call, transfer: { to: tool.options, message: asText(given.message ?? '') } };
  const mcpConfig = tool.kind === 'mcp' ? { [tool.name]: {} } : {};
  const [task] = serverTasks({ toolCalls: [{ name: tool.name, inputParameters: {} }], mcpConfig }).dynamicTasks;
  // The model's own id may repeat, or hold anything.
  Object.assign(task, { taskReferenceName: 'call_' + turn + '_' + index, retryCount: 0 });
  fill[tool.kind](task, tool, given, { call, session, state, dynamicTasks });
  task.inputParameters._agent_tool_name = call.name;
  dynamicTasks.push(task);
  return { reference: task.taskReferenceName, kind: tool.kind, call };
};
const plan = record.calls.map((call, index) => {
  try {
    return record.end || call.result ? null : dispatch(call, index);
  } catch (problem) {
    if (typeof problem !== 'string') throw problem;
    return { error: problem };
  }
});

// A path that selects the tasks. With two names that no task has, it always gives a list.
const names = ['-', '--', ...dynamicTasks.map((task) => task.taskReferenceName)];
const selector = "['" + names.join("','") + "'].['referenceTaskName','taskType','status','output','reasonForIncompletion']";
return { dynamicTasks, selector, plan: seal(plan) };
