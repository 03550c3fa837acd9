//! The inputs and outputs of our worker's tasks.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::Message;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::record::Context;
pub(crate) use crate::protocol::payload::{
    ATTACHMENTS, CALL_INFO, DONE, EXTRAS, FATAL, FORKED_CALL, InConversation, Starter, media_of,
};

/// The description of a call that has taken the shortcut. Its input is a [`StepInput`].
pub(crate) const LONE_CALL: &str = "conductor-ai lone call";

/// What stands for one of the [`ATTACHMENTS`] among a message's media. Its index follows.
const ATTACHMENT: &str = "attachment:";

pub(crate) fn attachment_reference(index: usize) -> String {
    format!("{ATTACHMENT}{index}")
}

pub(crate) fn attachment_index(media: &str) -> Option<usize> {
    media.strip_prefix(ATTACHMENT)?.parse().ok()
}

pub(crate) fn attachments_in(run_input: &Value) -> &[Value] {
    run_input["context"][ATTACHMENTS].as_array().map_or(&[], Vec::as_slice)
}

/// Puts the files in place of the references to them.
pub(crate) fn fill_in_attachments(messages: &mut [Message], files: &[Value]) {
    messages.iter_mut().flat_map(media_of).for_each(|url| fill_in_attachment(url, files));
}

pub(crate) fn fill_in_attachment(url: &mut String, files: &[Value]) {
    if let Some(file) = attachment_index(url).and_then(|index| files.get(index)?.as_str()) {
        file.clone_into(url);
    }
}

/// The key beside [`CALL_INFO`] that holds the run's context, in the task that lists an MCP server's tools.
pub(crate) const LISTING_CONTEXT: &str = "_agent_context";

/// In a person's answer: tells ours from one that another process gave at the same moment.
pub(crate) const ANSWER_ID: &str = "_agent_answer_id";

/// The keys in the outputs of our worker's tasks.
pub(crate) mod output {
    pub(crate) use crate::host::model::trail::{QUEUED, RETRIES, WASTED};
    pub(crate) use crate::protocol::payload::{REMOVALS, UPDATES};

    /// Of a lone call, or one that holds its result: the sealed `OwnOutcome` of `scripts/records.d.ts`.
    pub const OUTCOME: &str = "_agent_outcome";
    /// Of a call that [holds](crate::run::earlier::protocol::held) its result: a list of that alone.
    pub const HELD: &str = "_agent_results";
    /// Of a hosted model: a sealed [`Compacted`](crate::protocol::compaction::Compacted).
    pub const COMPACTED: &str = "_agent_compacted";
    /// Of a hook or a hosted model: the next record.
    pub const RECORD: &str = "record";
    /// Of a hosted model: the case that the turn takes.
    pub const ROUTE: &str = "route";
    /// Of a hosted model: an [`Answered`](crate::run::earlier::protocol::model_call::Answered).
    pub const ANSWERED: &str = "_agent_model";
    /// Of a hosted model: a hash of the messages that `on_model_start` has sent in place of the conversation.
    pub const HOOKED: &str = "_agent_hooked";
    /// Of a hosted model that has failed for good: a `ModelError`.
    pub const MODEL_ERROR: &str = "_agent_model_error";
    /// Of a call or a hosted model: its worker has made its span.
    pub const TRACED: &str = "_agent_traced";
    /// Of a task that a worker could not serve: how often that has happened, and the latest reason.
    pub const HANDED_BACK: &str = "_agent_handed_back";
    /// Of a task that has found a budget used up: the `BudgetLimit`.
    pub const OVER_BUDGET: &str = "_agent_over_budget";
    /// Of `before_model`: the messages to send in place of the conversation, or an empty text.
    pub const MESSAGES: &str = "messages";
    /// Of the same: those messages are only what follows the conversation.
    pub const IS_ADDITION: &str = "is_addition";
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
    /// The call's own.
    pub id: Option<String>,
    #[serde(flatten)]
    pub context: Context,
    pub credentials: BTreeSet<String>,
    /// Whether the `before_tool` task has decoded the arguments.
    #[serde(default)]
    pub decoded: bool,
    /// The most bytes that its task may hold. Without it, the workflow reads only a result as it is.
    pub share: Option<usize>,
    /// The indexes of the turn's calls that must end before it begins.
    #[serde(default)]
    pub after: Vec<usize>,
}

/// What the workflow counts on a worker to have. Any later format keeps these fields.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Demands {
    pub format: u32,
    /// How many hooks the task is to ask.
    pub hooks: usize,
    /// The guardrails that it is to run, as `tool/name`.
    pub guardrails: BTreeSet<String>,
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
    /// For the same: whether the workflow reads [`output::IS_ADDITION`].
    #[serde(default, rename = "takesAddition")]
    pub takes_addition: bool,
    /// For a router: the transcript, in parts.
    #[serde(default)]
    pub transcript: Vec<String>,
    /// The tools that were discovered, as [`Discovered`](super::record::Discovered).
    #[serde(default)]
    pub catalog: String,
    /// For a lone call: as the server has them from its model, and not sealed. A hosted model gives a `record`.
    pub arguments: Option<Map<String, Value>>,
    /// For a lone call: as in [`CallInfo`].
    pub id: Option<String>,
    pub share: Option<usize>,
    /// For `before_tool`: the credentials of each tool that may need approval, which this task is sent too.
    #[serde(default)]
    pub needed: BTreeMap<String, BTreeSet<String>>,
    /// For `before_tool` after an approval: each [`CallDecision`](super::waits::CallDecision).
    pub decisions: Option<String>,
    /// For a check of the budget before a turn's calls: the tools that only transfer.
    #[serde(default)]
    pub uncounted: Vec<String>,
    /// For `after_tool`: the results that the record only refers to.
    #[serde(default)]
    pub held: Vec<String>,
}
