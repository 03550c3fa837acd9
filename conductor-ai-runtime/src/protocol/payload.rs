//! The inputs and outputs of our worker's tasks, and the input of a run.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::record::Context;

/// The description of a call's task in a fork. A model cannot set it, as it could a key among the arguments.
pub(crate) const FORKED_CALL: &str = "conductor-ai call";

/// The same for a call that has taken the shortcut. Its input is a [`StepInput`].
pub(crate) const LONE_CALL: &str = "conductor-ai lone call";

/// The key in a run's `context` for what is not state.
pub(crate) const EXTRAS: &str = "conductor-ai:input";

/// The key under which a team's context travels, sealed, to and from a member.
pub(crate) const PACKED: &str = "conductor-ai:team";

/// What a router says when the work is finished.
pub(crate) const DONE: &str = "DONE";

/// The key of a sealed [`CallInfo`], beside the arguments of a call in a fork.
pub(crate) const CALL_INFO: &str = "_agent_call";

/// The keys in the outputs of our worker's tasks.
pub(crate) mod output {
    /// Of a lone call: its `result` and its `changes` to the state, sealed, since no step seals them.
    pub const OUTCOME: &str = "_agent_outcome";
    /// Of a hook: the next record.
    pub const RECORD: &str = "record";
    /// Of `before_model`: the messages to send in place of the conversation, or an empty text.
    pub const MESSAGES: &str = "messages";
    /// Of the condition that ends a team's turns.
    pub const SHOULD_CONTINUE: &str = "should_continue";
    /// Of a swarm's rule.
    pub const HANDOFF: &str = "handoff";
    /// Of a gate, under `result`: [`CONTINUE`] or [`STOP`].
    pub const DECISION: &str = "decision";
    pub const CONTINUE: &str = "continue";
    pub const STOP: &str = "stop";
}

/// The variables in which the server keeps what a handle has asked for.
pub(crate) mod variable {
    pub const STOP: &str = "_stop_requested";
    pub const SIGNALS: &str = "_signal_injection";
}

/// What a call's task is told beside the arguments.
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

/// The input of any other task of our worker. Each text is sealed.
#[derive(Deserialize)]
pub(crate) struct StepInput {
    pub format: u32,
    pub context: String,
    /// A [`Record`](super::record::Record). For a router in format 1, the transcript as inert text.
    pub record: Option<String>,
    pub credentials: BTreeSet<String>,
    /// For `before_model`: the conversation, in parts.
    #[serde(default)]
    pub log: Vec<String>,
    /// For a router: the transcript, in parts.
    #[serde(default)]
    pub transcript: Vec<String>,
    /// The tools that were discovered, as [`Discovered`](super::record::Discovered).
    #[serde(default)]
    pub catalog: String,
    /// The names of the guardrails that the workflow counts on this task to run, as `tool/name`.
    #[serde(default)]
    pub guardrails: BTreeSet<String>,
    /// For a lone call: as the server has them from the model, and not sealed.
    pub arguments: Option<Map<String, Value>>,
}
