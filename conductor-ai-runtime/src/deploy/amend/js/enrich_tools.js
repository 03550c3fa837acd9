// uses: sealed expose inert request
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
  const { listed, open, keepsNull } = guide.fields;
  const given = new Map(Object.entries(value));
  const others = open ? [...given].filter(([key]) => !listed.some((field) => key === field.offered || key === field.name)) : [];
  return Object.fromEntries(others.concat(listed.flatMap((field) => {
    const item = given.get(given.has(field.offered) ? field.offered : field.name);
    if (item !== null && item !== undefined) return [[field.name, restore(item, field.guide, path + field.offered + '.', decoded)]];
    if (field.needed) throw 'Invalid arguments: `' + path + field.offered + '` is missing.';
    return item === null && keepsNull ? [[field.name, null]] : [];
  })));
};

const dynamicTasks = [];
let lone;
const toWorker = (task, tool, args, decoded) => {
  const info = { format: config.format, session, state, credentials: tool.credentials, decoded };
  const step = new Map(config.ready).get(tool.name);
  lone = step && { step, info: { ...info, arguments: args } };
  Object.assign(task, { name: tool.name, type: 'SIMPLE', description: config.marker });
  task.inputParameters = { ...untag(args, protect), _agent_call: seal(info) };
};
// `build()` has made sure that no parameter is named like a setting that the model must not change.
const toServer = (task, tool, args) => {
  task.inputParameters = untag({ ...tool.options, ...args }, protect);
};
const fill = {
  local(task, tool, args, call) {
    toWorker(task, tool, args, call.decoded === true);
    task.retryCount = config.redeliveries;
  },
  external(task, tool, args) {
    toWorker(task, tool, args, true);
    task.inputParameters._agent_state = untag(state, protect);
    // The server counts a failure and a lost worker alike. This is its own number for both.
    task.retryCount = 2;
  },
  hosted_mcp(task, tool, args, call) {
    fill.local(task, tool, { tool: tool.original, arguments: args }, call);
  },
  mcp(task, tool, args) {
    task.inputParameters = { ...tool.options, ...untag({ method: tool.original, arguments: args }, protect) };
  },
  http(task, tool, args) {
    Object.assign(task.inputParameters.http_request, httpRequest(tool.options, args, protect));
  },
  human(task, tool, args, call) {
    delete task.inputParameters._description;
    task.inputParameters.question = untag(args.question, protect);
    task.inputParameters.wait = seal({ kind: 'question', call: { id: call.id, name: call.name, arguments: args } });
  },
  agent(task, tool, args) {
    const { isForeign, ...workflow } = tool.options;
    task.subWorkflowParam = workflow;
    task.inputParameters = untag({ prompt: args.request, session_id: session ?? '' }, isForeign ? toInert : protect);
  },
  generate_video(task, tool, args) {
    toServer(task, tool, args);
    const video = task.taskReferenceName;
    dynamicTasks.push({ name: config.finishVideo, taskReferenceName: video + '_finish', type: 'SIMPLE', inputParameters: { video } });
  },
};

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
  (fill[tool.kind] ?? toServer)(task, tool, tool.guide ? restore(given, tool.guide, '', call.decoded) : given, call);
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
const select = (names) =>
  "['" + ['-', '--', ...names].join("','") + "'].['referenceTaskName','taskType','status','output','reasonForIncompletion']";
if (lone && dynamicTasks.length === 1) {
  plan.find((planned) => planned?.reference).reference = lone.step;
  return { step: lone.step, call: seal(lone.info), selector: select([lone.step]), plan: seal(plan) };
}
return { step: 'fork', dynamicTasks, selector: select(dynamicTasks.map((task) => task.taskReferenceName)), plan: seal(plan) };
