// The records that steps pass to each other. Those that Rust reads or writes too are in `protocol/`.

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

declare const sealed: unique symbol;
/** A `T` as JSON text in which the server finds nothing to fill in. */
export type Sealed<T> = string & { [sealed]: T };

declare const foreign: unique symbol;
/** A `T` made of the server's Java maps, lists and numbers. `admit` turns it into a plain one. */
export type Foreign<T> = { [foreign]: T };

// ---- Messages

export interface ToolCall {
  id: string;
  name: string;
  arguments: Json;
}

export interface ToolResult {
  value?: Json;
  error?: string;
}

/** For the model alone, or from an earlier run. */
interface Marks {
  private?: boolean;
  seeded?: boolean;
}

export interface Said extends Marks {
  role: 'system' | 'user' | 'assistant';
  text: string;
  media?: string[];
  tool_calls?: ToolCall[];
  reasoning?: Json;
}

export interface Returned extends Marks {
  role: 'tool';
  call_id: string;
  name: string;
  result: ToolResult;
  /** The task that holds the result. `result` is then what a reader says that knows nothing of that. */
  at?: string;
}

/** What tasks hold, each by its own reference. */
export type HeldResults = Iterable<Sealed<{ [at: string]: ToolResult }>>;

export type Entry = Said | Returned;

// ---- What passes from step to step

/** How a run ends without an answer. */
export interface End {
  kind: 'failed' | 'rejected' | 'refused' | 'turn_limit' | 'cut_off' | 'stopped' | 'timed_out';
  reason?: string;
  guardrail?: string;
  /** An answer that did not fit its type. */
  text?: string;
  /** A plan has gone wrong, so its fallback may take over. */
  ofPlan?: boolean;
}

/** A guardrail's refusal, after which the model may try again. */
export interface Refusal {
  /** What the count of refusals is kept under. */
  key: string;
  guardrail: string;
  reason: string;
  max_retries: number;
  text?: string;
}

/** A call, and how far it has come. One that has a result before the fork does not run. */
export interface Progress extends ToolCall {
  decoded?: boolean;
  result?: ToolResult;
  /** As in `Returned`, with the size of that result. */
  at?: string;
  bytes?: number;
  refusal?: Refusal;
  /** Why a guardrail wants a person to approve it. */
  review?: string;
  /** Its tool's `approval_when` wants that. */
  asks?: boolean;
  /** It was kept from running, so its result is no output of its tool. */
  withheld?: boolean;
  /** Its result is from the run that this one is forked from, where hooks and guardrails have seen it. */
  kept?: boolean;
}

/** An approver's, for the call at `index`. One that approves has neither a denial nor arguments. */
export interface CallDecision {
  index: number;
  denial?: string;
  arguments?: Json;
}

/** What happens when nobody has answered a wait in time. */
export type OnDeadline = 'approve' | 'deny' | 'end';

export interface Transfer {
  to: string;
  message: string;
}

export interface StateChanges {
  updates: JsonObject;
  removals: string[];
}

/** What our worker says of a lone call, or of any whose result it holds. */
export interface OwnOutcome extends Pick<Progress, 'result' | 'at' | 'bytes'> {
  changes?: StateChanges[];
}

/** The prompt before the loop, a reply in it, and the answer after it. */
export interface TurnRecord {
  text: string;
  calls: Progress[];
  /** A hosted model's, which only our worker reads. */
  reasoning?: Json;
  end?: End;
  refusal?: Refusal;
  /** Why a guardrail wants a person to look at the text. */
  review?: string;
  /** The approver's. */
  comment?: string;
  /** The approver has changed arguments, of which the loop then holds two more copies. */
  isEdited?: boolean;
  transfer?: Transfer;
  /** The result that is the answer, since the agent's stop condition holds. */
  answer?: string;
  changes?: StateChanges[];
  /** The bytes that the loop has left, after a fork. */
  room?: number;
  /** How many messages the calls have taken from the inbox. */
  taken?: number;
}

/** The team that has started a member's run, as far as the member must know it. */
export interface Caller {
  format: number;
  media: string[];
  turns: number;
}

/** The run that a caller has started, above this one or the same. */
export interface Origin {
  root: string;
  /** A hook or a guardrail may change what this run's models write, so it is not sent live. */
  isHidden: boolean;
  /** The W3C `traceparent` of its span. */
  trace?: string;
  /** In a conversation, tells it from a run that had its id and was deleted. */
  nonce?: string;
  /** Those of this run and of all above it. Only our worker reads the limits. */
  budgets?: { run: string; limits: string }[];
}

/** What a forked run begins with. */
export interface Forked {
  /** The conversation, without the instructions. */
  entries: Entry[];
  turn: number;
}

/** An execution in which a run goes on. */
export interface Leg {
  /** The run's own id. */
  run: string;
  /** The execution before this one, and the passes of the loop up to its end. */
  previous: string;
  passes: number;
  /** The run's timeout has passed, which the server notices only when it next looks at the run itself. */
  isOverdue?: boolean;
}

/** What every step can know of its run. */
export interface Context {
  session: string | null;
  state: JsonObject;
  team?: Caller;
  /** A team of format 1 gives none. */
  origin?: Origin;
  leg?: Leg;
  /** When the run times out, in milliseconds on the server's clock. */
  deadline?: number;
}

/** The first record, which is the context too until there is another. */
export interface StartRecord extends TurnRecord, Context {
  format: number;
  instructions: string;
  history: Entry[];
  media: string[];
  plan?: Json;
  /** The name of the model at each step that the server calls one. */
  models?: { [step: string]: string };
  /** Whether a reader gives the answer as one piece of text, since it was not sent live. */
  tellsAnswer: boolean;
  /** Every tool, once those of MCP servers are known. */
  offered?: OfferedTool[];
  catalog?: Discovered[];
}

/** The context of a turn in an agent's loop. */
export interface TurnContext extends Context {
  turn: number;
  refusals: { [key: string]: number };
  /** How many signals the model has been given. */
  signals: number;
  /** Those of the loop so far. A pass that only leads to a compaction is no turn. */
  passes: number;
  stored: Stored;
  /** Messages that an earlier execution was sent and has not read. */
  inbox?: Json[];
  /** The tools that a search has found, the latest last. */
  loaded?: string[];
  /** The id of the model's task in the latest pass, which tells that pass from one that is run again. */
  part?: string;
  /** Of the latest reply: the tokens that the model has read, and its place among the fallbacks. */
  tokens?: number;
  position?: number;
  /** The provider has refused this turn's request as too long. */
  isTooLong?: boolean;
  /** The latest pass has only compacted. */
  isCompacted?: boolean;
  /** For the server's model: the tokens above which a compaction is due. */
  compactAbove?: number;
}

export interface Stored {
  /** The bytes of the outputs in this execution's loop. */
  loop: number;
  /** The bytes of the conversation, as one step's input. */
  conversation: number;
  /** Its length, from which its tokens are estimated. */
  characters: number;
  /** The bytes of all the requests in this execution. */
  requests: number;
}

/** What an execution leaves to the next, or to the run once it is over. */
export interface Carry<Kept extends Context = TurnContext> {
  isOver: boolean;
  context: Sealed<Kept>;
  /** The step that has the last of these. Only the run's own is read. */
  last: string;
  /** Once it is over. */
  record?: Sealed<TurnRecord>;
  /** The conversation, unless our worker keeps it. */
  log?: Sealed<Entry[]>;
  /** What the run has found before its loop: tools, and a plan. */
  found?: Sealed<StartRecord> | null;
  plan?: Sealed<PlanRecord> | null;
  signals?: string | null;
  stop?: boolean;
  /** A team's. */
  transcript?: Sealed<string>[];
  choice?: Sealed<Choice> | null;
  isWanted?: boolean | null;
}

/** What has been done to a conversation that had grown long. */
export interface Compacted {
  /** The entries from this one on are whole. */
  from: number;
  /** What stands for the others. Without it, their results are cleared. */
  summary?: string;
  /** In tokens. */
  before: number;
  after: number;
}

// ---- Tools

export interface OfferedTool {
  name: string;
  description: string;
  inputSchema: JsonObject;
  /** Our worker fits such a schema to each provider. */
  isPortable?: boolean;
  /** Of an MCP server's tool: it is offered only once a search has found it. */
  isOnDemand?: boolean | null;
}

/** How to restore arguments that no worker of ours decodes. A `scalar` is a string, or else a number or a boolean. */
export type Guide = 'keep' | 'text' | 'scalar' | 'json' | { items: Guide } | { fields: FieldsGuide };

export interface FieldsGuide {
  /** Null stands for absent, unless a field is `nullable`. */
  listed: { name: string; offered: string; needed: boolean; nullable?: boolean; guide: Guide }[];
  open: boolean;
  /** For the other keys. */
  rest?: Guide;
}

/** A tool of an MCP server. */
export interface Discovered {
  /** As the model knows it. */
  name: string;
  /** The agent's tool that stands for its server. */
  source: string;
  /** As its server knows it. */
  original: string;
  guide: Guide;
}

export interface HttpOptions {
  method: string;
  url: string;
  headers: { [name: string]: string };
  query: string[];
  hasBody: boolean;
  /** The one parameter that is the whole body. */
  body: string | null;
  /** These are as in the `Layout` of an API's operation, by the names of arguments. */
  names?: { [argument: string]: string };
  styles?: { [argument: string]: Style };
  defaults?: { [argument: string]: string };
}

/** How a list or an object is written in a query. Any other is the one character that joins its values. */
export type Style = 'exploded' | 'deep' | 'json' | (string & {});

/** One of the server's own tasks, with some inputs fixed. */
export interface ServerTaskOptions {
  name: string;
  type: string;
  settings: JsonObject;
}

/** The options of each kind of tool. */
export interface ToolOptions {
  local: undefined;
  external: undefined;
  hosted_mcp: undefined;
  mcp: { mcpServer: string; headers: { [name: string]: string } };
  http: HttpOptions;
  human: undefined;
  agent: { name: string; version: number | null; isHidden: boolean };
  foreign_agent: { name: string; version: number | null };
  transfer: { to: string };
  messages: ServerTaskOptions;
  index: ServerTaskOptions;
  search: ServerTaskOptions;
  media: ServerTaskOptions;
  video: ServerTaskOptions;
}

export type ToolKind = keyof ToolOptions;

/** How a tool's calls are run. */
export interface Route<Kind extends ToolKind = ToolKind> {
  name: string;
  kind: Kind;
  options: ToolOptions[Kind];
  guide: Guide | null;
  credentials: string[];
  /** A hook or a guardrail may change its results. */
  isChecked?: boolean;
  isSequential?: boolean;
  /** For a discovered tool, its name on its server. */
  original?: string;
  /** Its result is small, and a script reads it. */
  isNeverHeld?: boolean;
  /** What its task is told beside the arguments. */
  inputs?: JsonObject;
}

/** The tools that are loaded on demand and the one that finds them, which share a worker task. */
export interface Pool {
  task: string;
  /** The agent's. Our worker adds each tool's own. */
  credentials: string[];
  /** Those that need approval, a guardrail or their turn. */
  listed: string[];
  sequential: string[];
  isChecked: boolean;
  /** The path of the sealed tools of those MCP servers that are on demand. */
  discovered: string | null;
}

/** What `dispatch` has done with one call. */
export interface Planned {
  call?: ToolCall;
  /** The step that runs it. */
  reference?: string;
  kind?: ToolKind;
  error?: string;
  transfer?: Transfer;
  /** From the inbox, in place of a step. */
  messages?: Json[];
  /** The server had parsed one of its string arguments as JSON. */
  parsed?: boolean;
  /** Nothing may change its result, so a reader can give that as soon as its task ends. */
  isFinal?: boolean;
}

// ---- Teams and plans

/** How a member is spoken to: `docs/workflow.md` has the differences. */
export type Dialect = 'current' | 'format_1' | 'foreign';

export interface Member {
  name: string;
  dialect: Dialect;
  /** The step that runs it. */
  step: string;
}

/** The context of a team, which is also what a member is given and gives back. */
export interface TeamContext extends Context {
  /** Absent in format 1. */
  format?: number;
  media: string[];
  turns: number;
  /** Who had the latest turn, and in which run. */
  speaker?: string;
  execution?: string;
  stored?: Pick<Stored, 'loop' | 'conversation'>;
}

/** Who speaks next. Without `next`, the turns are over. */
export interface Choice {
  next?: string;
  /** A line for the transcript. */
  note?: string;
  end?: End;
}

/** A member's answer. */
export interface Heard extends TurnRecord {
  speaker: string;
  execution: string;
}

export interface PlanRecord extends StartRecord {
  /** The calls of each turn. */
  turns: ToolCall[][];
  /** Why it has none. */
  failure?: End;
}

// ---- The server's forms

export interface ModelOutput {
  result?: Json;
  toolCalls?: { taskReferenceName?: string; name?: string; inputParameters?: JsonObject }[] | null;
  finishReason?: string | null;
  promptTokens?: number;
  completionTokens?: number;
  reasoningTokens?: number | null;
  /** Only openai's API gives one. */
  responseId?: string | null;
}

/** What a model has said: a hosted one's record, or the steps at which the server may have called one. */
export interface ModelSaid {
  record?: Sealed<TurnRecord>;
  attempts?: { output: ModelOutput | null; turn: number | null }[];
}

export interface MemberOutput {
  result?: Json;
  finishReason?: string | null;
  context?: { [key: string]: Sealed<TeamContext> | undefined };
  subWorkflowId: string;
  transfer_to?: string;
  transfer_message?: string;
}

export interface ServerMessage {
  role: string;
  message?: string;
  media?: unknown;
  toolCalls?: unknown[];
}

/** A task for a dynamic fork. */
export interface ForkedTask {
  name: string;
  type: string;
  inputParameters: { [name: string]: unknown };
  taskReferenceName?: string;
  description?: string;
  optional?: boolean;
  retryCount?: number;
  joinOn?: string[];
  subWorkflowParam?: { name: string; version: number | null };
  taskDefinition?: { name: string; retryCount: number; responseTimeoutSeconds: number };
}
