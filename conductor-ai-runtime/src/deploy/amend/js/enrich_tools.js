// uses: sealed expose request
const record = JSON.parse($.record);
const { session, state, turn } = JSON.parse($.context);
// A fork expands its tasks' inputs once more than other steps do.
const protect = (text) => guard(text).split(OPEN).join('$' + OPEN);

// Undoes what the schema and the server did to arguments that no worker of ours will decode.
const restore = (value, guide, path, decoded) => {
  if (guide === 'json' && typeof value === 'string' && !decoded) {
    try {
      return JSON.parse(value);
    } catch {
      return value;
    }
  }
  if (guide === 'text') return asText(value);
  if (guide.items && Array.isArray(value)) return value.map((item) => item === null ? null : restore(item, guide.items, path, decoded));
  if (!guide.fields || !isRecord(value)) return value;
  const given = new Map(Object.entries(value));
  return Object.fromEntries(guide.fields.flatMap((field) => {
    const item = given.get(field.offered) ?? given.get(field.name) ?? null;
    if (item === null && field.needed) throw 'Invalid arguments: `' + path + field.offered + '` is missing.';
    return item === null ? [] : [[field.name, restore(item, field.guide, path + field.offered + '.', decoded)]];
  }));
};

const toWorker = (task, tool, call, args) => {
  const info = { format: config.format, session, state, credentials: tool.credentials, decoded: call.decoded === true };
  task.inputParameters = { ...untag(args, protect), _agent_call: seal(info) };
  task.description = config.marker;
};
const fill = {
  local(task, tool, call, args) {
    toWorker(task, tool, call, args);
    task.retryCount = config.redeliveries;
  },
  external(task, tool, call, args) {
    toWorker(task, tool, { decoded: true }, args);
    task.inputParameters._agent_state = untag(state, protect);
  },
  http(task, tool, call, args) {
    Object.assign(task.inputParameters.http_request, httpRequest(tool.options, args, protect));
  },
};

const dynamicTasks = [];
const dispatch = (call, index) => {
  const tool = config.tools.find((tool) => tool.name === call.name);
  if (!tool) throw 'There is no tool `' + call.name + '`. The tools are: ' + config.tools.map((tool) => tool.name).join(', ') + '.';
  const missing = tool.credentials.find((name) => $.secrets.containsKey(name) && !$.secrets.get(name));
  if (missing) throw "the credential `" + missing + "` is missing; add it to the server's secrets";
  const given = isRecord(call.arguments) ? call.arguments : {};
  const [task] = serverTasks({ toolCalls: [{ name: tool.name, inputParameters: {} }] }).dynamicTasks;
  // The model's own id may repeat, or hold anything.
  Object.assign(task, { taskReferenceName: 'call_' + turn + '_' + index, retryCount: 0 });
  fill[tool.kind](task, tool, call, tool.guide ? restore(given, tool.guide, '', call.decoded) : given);
  task.inputParameters._agent_tool_name = tool.name;
  dynamicTasks.push(task);
  return { reference: task.taskReferenceName, kind: tool.kind };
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
const selector = "['" + names.join("','") + "'].['referenceTaskName','status','output','reasonForIncompletion']";
return { dynamicTasks, selector, plan: seal(plan) };
