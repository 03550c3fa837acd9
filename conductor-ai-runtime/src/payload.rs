//! What the amended workflow and our workers say to each other.
//!
//! A newer worker must finish the runs of an older workflow, so fields are only ever added, with a
//! default. [`FORMAT`] rises when a workflow needs something that older workers lack.

use std::collections::BTreeSet;

use conductor_ai::{Message, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) const FORMAT: u32 = 1;

/// The description of a tool's task in an amended workflow. A model cannot set it, as it could a
/// key among the arguments.
pub(crate) const AMENDED_CALL: &str = "conductor-ai call";

/// The same for a call that has taken the shortcut. Its input is a [`StepInput`].
pub(crate) const LONE_CALL: &str = "conductor-ai lone call";

/// How the reference of such a task begins.
pub(crate) const LONE_CALL_STEP: &str = "lone_call_";

/// In its output: the `result` and the `changes` to the state, sealed, since no step seals them.
pub(crate) const OUTCOME: &str = "_agent_outcome";

/// The key in a run's `context` for what is not state.
pub(crate) const EXTRAS: &str = "conductor-ai:input";

/// The key under which the state travels, sealed, between the members of a team.
pub(crate) const PACKED: &str = "conductor-ai:team";

/// The largest result of one tool call, as JSON.
pub(crate) const MAX_RESULT_BYTES: usize = 256 * 1024;

/// With the layers that it is wrapped in, a deeper result could not be read back.
pub(crate) const MAX_RESULT_DEPTH: usize = 100;

/// What every step can know of its run.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Context {
    pub session: Option<String>,
    pub state: Map<String, Value>,
}

/// What the context in a team also says of the latest turn.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct LatestTurn {
    pub turns: u32,
    pub speaker: String,
    pub execution: String,
}

/// `_agent_call`, beside a tool's arguments.
#[derive(Deserialize)]
pub(crate) struct CallInfo {
    pub format: u32,
    #[serde(flatten)]
    pub context: Context,
    pub credentials: BTreeSet<String>,
    /// Whether the `before_tool` task has decoded the arguments.
    #[serde(default)]
    pub decoded: bool,
}

/// The input of the task of a hook, a function guardrail or a lone call. Each text is sealed.
#[derive(Deserialize)]
pub(crate) struct StepInput {
    pub format: u32,
    pub context: String,
    pub record: Option<String>,
    pub credentials: BTreeSet<String>,
    /// For `before_model`: the conversation, in parts.
    #[serde(default)]
    pub log: Vec<String>,
    /// The tools that were discovered, as [`Discovered`].
    #[serde(default)]
    pub catalog: String,
    /// The names of the guardrails that the workflow counts on this task to run, as `tool/name`.
    #[serde(default)]
    pub guardrails: BTreeSet<String>,
    /// For a lone call: as the server has them from the model, and not sealed.
    pub arguments: Option<Map<String, Value>>,
}

/// A tool of an MCP server, and the entry in the agent that it comes from.
#[derive(Deserialize)]
pub(crate) struct Discovered {
    pub name: String,
    pub source: String,
}

/// What passes from step to step: the prompt before the loop, a reply in it, the answer after it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub text: String,
    #[serde(default)]
    pub calls: Vec<Progress>,
    /// Set by the step that finds that the run cannot go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<End>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// A call, and how far it has come.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    #[serde(flatten)]
    pub call: ToolCall,
    #[serde(default)]
    pub decoded: bool,
    /// A call that has one before the fork does not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<ToolResult>,
    /// Whether the `before_tool` task kept it from running.
    #[serde(default)]
    pub withheld: bool,
    /// Counted against the guardrail's retries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    /// Why a guardrail wants a person to approve it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Refusal {
    /// What the count is kept under.
    pub key: String,
    pub guardrail: String,
    pub reason: String,
    pub max_retries: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct End {
    pub kind: String,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub guardrail: String,
    /// An answer that did not fit its type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// A message in a run's log.
#[derive(Deserialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub message: Message,
    /// For the model alone: a refused answer, the feedback on it, the instructions.
    #[serde(default)]
    pub private: bool,
    /// From an earlier run.
    #[serde(default)]
    pub seeded: bool,
}

impl From<ToolCall> for Progress {
    fn from(call: ToolCall) -> Self {
        Self { call, decoded: false, withheld: false, result: None, refusal: None, review: None }
    }
}
