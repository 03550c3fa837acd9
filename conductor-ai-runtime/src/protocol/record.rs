//! The records that steps pass to each other, as far as Rust reads or writes them.

use std::collections::BTreeMap;

use conductor_ai::{Message, Reasoning, ToolCall, ToolResult};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::FIRST_FORMAT;
use super::leg::Leg;

/// What every step can know of its run.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Context {
    pub session: Option<String>,
    pub state: Map<String, Value>,
    pub leg: Option<Leg>,
    /// Format 1 has none.
    pub origin: Option<Origin>,
    /// In an agent's loop: the number of this turn.
    pub turn: u32,
}

/// The run that a caller has started, above this one or the same.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Origin {
    pub root: String,
    /// A hook or a guardrail may change what this run's models write.
    #[cfg(feature = "models")]
    pub is_hidden: bool,
    /// The W3C `traceparent` of its span.
    pub trace: Option<String>,
    /// Its [nonce](super::nonce), if its id can be used again: in a conversation, or with an idempotency key.
    pub nonce: Option<String>,
    /// Those of this run and of all above it, outermost first.
    #[serde(default)]
    pub budgets: Vec<RunBudget>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct RunBudget {
    pub run: String,
    /// A sealed `BudgetSpec`, whose numbers no script may round.
    pub limits: String,
}

/// What a team's context also says of the latest turn.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct LatestTurn {
    pub turns: u32,
    pub speaker: String,
    pub execution: String,
}

/// The first record of a run, by which a reader knows that the run is ours.
#[derive(Deserialize)]
pub(crate) struct Start {
    /// Format 1 did not name itself.
    #[serde(default = "first_format")]
    pub format: u32,
    #[expect(dead_code, reason = "it tells this record from any other JSON")]
    history: IgnoredAny,
    pub state: Map<String, Value>,
    /// The name of the model at each step at which the server calls one. Format 1 has none.
    pub models: Option<BTreeMap<String, String>>,
    /// Whether a reader gives the answer as one piece of text, since it was not sent live.
    #[serde(default, rename = "tellsAnswer")]
    pub tells_answer: bool,
    pub origin: Option<Origin>,
}

fn first_format() -> u32 {
    FIRST_FORMAT
}

/// What passes from step to step: the prompt before the loop, a reply in it, the answer after it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub text: String,
    #[serde(default)]
    pub calls: Vec<Progress>,
    /// A hosted model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
    /// Set by the step that finds that the run cannot go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<End>,
    /// Before the loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// In place of an answer, from a member of a swarm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Transfer>,
    /// The result that is the answer, since the agent's stop condition holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// After a fork: the bytes that the loop has left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room: Option<i64>,
    /// What only scripts read, which is passed on as it is.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// A call, and how far it has come.
#[derive(Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is a field of the stored record")]
pub(crate) struct Progress {
    #[serde(flatten)]
    pub call: ToolCall,
    #[serde(default)]
    pub decoded: bool,
    /// A call that has one before the fork does not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<ToolResult>,
    /// The task that [holds](super::held) the real result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// The size of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<usize>,
    /// Whether the `before_tool` task kept it from running.
    #[serde(default)]
    pub withheld: bool,
    /// Counted against the guardrail's retries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    /// Why a guardrail wants a person to approve it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
    /// Its tool's `approval_when` wants that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks: bool,
    /// Its result is from the run that this one is forked from, where hooks and guardrails have seen it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
}

impl From<ToolCall> for Progress {
    fn from(call: ToolCall) -> Self {
        Self {
            call,
            decoded: false,
            withheld: false,
            result: None,
            at: None,
            bytes: None,
            refusal: None,
            review: None,
            asks: false,
            kept: false,
        }
    }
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
pub(crate) struct Transfer {
    to: String,
    message: String,
}

/// How a run ends without an answer.
#[derive(Serialize, Deserialize)]
pub(crate) struct End {
    pub kind: EndKind,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub guardrail: String,
    /// An answer that did not fit its type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum EndKind {
    Rejected,
    Refused,
    TurnLimit,
    CutOff,
    Stopped,
    TimedOut,
    #[serde(other)]
    Failed,
}

/// A message in a run's log.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub message: Message,
    /// For the model alone: a refused answer, the feedback on it, the instructions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    /// From an earlier run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seeded: bool,
    /// The task that [holds](super::held) the real result.
    #[serde(default, skip_serializing)]
    pub at: Option<String>,
}

impl Entry {
    pub fn new(message: Message, seeded: bool) -> Self {
        Self { message, private: false, seeded, at: None }
    }
}

/// What has been done with one call, before the fork.
#[derive(Deserialize)]
pub(crate) struct Planned {
    /// Absent if it was not set running.
    pub call: Option<ToolCall>,
    /// Whether the server had parsed one of its string arguments as JSON.
    #[serde(default)]
    pub parsed: bool,
    /// The step that runs it, and the `ToolKind` of `scripts/records.d.ts`.
    pub reference: Option<String>,
    #[serde(default)]
    pub kind: String,
    /// Whether no hook or guardrail may change its result. Format 1 does not say.
    #[serde(default, rename = "isFinal")]
    pub is_final: bool,
}

/// A tool of an MCP server, and the entry in the agent that it comes from.
#[derive(Deserialize)]
pub(crate) struct Discovered {
    pub name: String,
    pub source: String,
}
