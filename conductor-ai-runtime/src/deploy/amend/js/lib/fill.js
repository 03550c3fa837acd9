// Fills in the task of a call, for each kind of tool. Each throws a message for the model if it cannot.
// A fork expands its tasks' inputs once more than other steps do.
const protect = (text) => guard(text).split(OPEN).join('$' + OPEN);
const toWorker = (task, tool, args, { session, state }, decoded) => {
  const info = { format: config.format, session, state, credentials: tool.credentials, decoded };
  Object.assign(task, { name: tool.name, type: 'SIMPLE', description: config.marker });
  task.inputParameters = { ...untag(args, protect), _agent_call: seal(info) };
};
const toLocal = (task, tool, args, turn) => {
  toWorker(task, tool, args, turn, turn.call.decoded === true);
  task.retryCount = config.redeliveries;
};
const toExternal = restoring((task, tool, args, turn) => {
  toWorker(task, tool, args, turn, true);
  task.inputParameters._agent_state = untag(turn.state, protect);
  // The server counts a failure and a lost worker alike. This is its own number for both.
  task.retryCount = 2;
});
const toHostedMcp = restoring((task, tool, args, turn) => toLocal(task, tool, { tool: tool.original, arguments: args }, turn));
const toMcp = restoring((task, tool, args) => {
  task.inputParameters = { ...tool.options, ...untag({ method: tool.original, arguments: args }, protect) };
});
const toHttp = restoring((task, tool, args) => {
  Object.assign(task.inputParameters.http_request, httpRequest(tool.options, args, protect));
});
const toHuman = restoring((task, tool, args, { call }) => {
  delete task.inputParameters._description;
  task.inputParameters.question = untag(args.question, protect);
  task.inputParameters.wait = seal({ kind: 'question', call: { id: call.id, name: call.name, arguments: args } });
});
const toAgent = restoring((task, tool, args, { session }) => {
  const { isForeign, ...workflow } = tool.options;
  task.subWorkflowParam = workflow;
  task.inputParameters = untag({ prompt: args.request, session_id: session ?? '' }, isForeign ? toInert : protect);
});
// `build()` has made sure that no parameter is named like a setting that the model must not change.
const toServer = restoring((task, tool, args) => {
  task.inputParameters = untag({ ...tool.options, ...args }, protect);
});
const toVideo = (task, tool, args, turn) => {
  toServer(task, tool, args, turn);
  const video = task.taskReferenceName;
  turn.dynamicTasks.push({ name: config.finishVideo, taskReferenceName: video + '_finish', type: 'SIMPLE', inputParameters: { video } });
};
