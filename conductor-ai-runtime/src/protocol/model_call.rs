//! The input and the output of a hosted model's task.

use std::time::Duration;

use conductor_ai::TokenUsage;
use conductor_ai::provider::Tuning;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the workflow asks of each call at one step.
#[derive(Serialize, Deserialize)]
pub(crate) struct Settings {
    pub max_tokens: u32,
    pub tuning: Tuning,
    pub timeout: Duration,
    pub answer_schema: Option<Value>,
    /// The agent whose live text it is. A router or a judge has none.
    pub speaker: Option<String>,
    /// Those of a question.
    pub instructions: Option<String>,
    pub shortcuts: Shortcuts,
}

/// The turns that need none of the other steps.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Shortcuts {
    /// The tools that have a step standing ready for a lone call, in the order of those steps.
    pub ready: Vec<String>,
    /// Whether an answer is such a turn.
    pub has_answer: bool,
}

/// The case for an answer that takes a shortcut.
pub(crate) const ANSWER: &str = "answer";
/// What the switch says when no shortcut applies.
pub(crate) const FULL_TURN: &str = "none";

/// The texts are sealed, unless they say otherwise.
#[cfg(feature = "models")]
#[derive(Deserialize)]
pub(crate) struct ModelInput {
    pub format: u32,
    pub settings: String,
    /// A [`Place`], for a call that may be sent live.
    pub context: Option<String>,
    /// Of a question: plain text.
    pub text: Option<String>,
    /// Of a first turn: the opening entries.
    pub opening: Option<String>,
    /// Of a first turn: each [`OfferedTool`].
    pub tools: Option<String>,
    /// Of a later turn: the entries that the turn before has added.
    pub news: Option<String>,
    /// The entries that a hook wants sent in place of the conversation, or an empty text.
    pub replacement: Option<String>,
    /// The id of the task that this step has had before, as plain text.
    pub previous: Option<String>,
    /// The [`Answered::position`] of that task.
    pub position: Option<usize>,
}

/// What a model's task reads of its run's context.
#[cfg(feature = "models")]
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Place {
    pub turn: usize,
    pub origin: Option<Origin>,
}

/// The run that a caller has started, above this one or the same.
#[cfg(feature = "models")]
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Origin {
    pub root: String,
    /// A hook or a guardrail may change what this run's models write.
    pub is_hidden: bool,
}

/// A tool, as the workflow offers it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OfferedTool {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    /// Whether the schema has yet to be fitted to a provider.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_portable: bool,
}

/// Who has replied, beside the reply.
#[derive(Serialize, Deserialize)]
pub(crate) struct Answered {
    /// As `provider/model`.
    pub model: String,
    /// In the chain of fallbacks, from 0.
    pub position: usize,
    pub usage: TokenUsage,
    /// Whether the reply was sent live, so that a reader may give what it has missed.
    pub is_live: bool,
}
