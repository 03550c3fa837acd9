//! The records that steps pass to each other, beside those that a journal's steps use too.

use std::collections::BTreeMap;

use conductor_ai::ToolCall;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::leg::Leg;
use crate::protocol::FIRST_FORMAT;
pub(crate) use crate::protocol::record::{End, Entry, Progress, Record};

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
