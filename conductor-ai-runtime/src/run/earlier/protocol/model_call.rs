//! The input and the output of a hosted model's task.

use std::collections::BTreeSet;

use serde::Deserialize;

pub(crate) use crate::protocol::model_call::{Answered, OfferedTool, Retry, Span};

/// What the workflow asks of each call at one step.
#[derive(Deserialize)]
pub(crate) struct Settings {
    #[serde(flatten)]
    pub common: crate::protocol::model_call::Settings,
    /// The agent whose live text it is. A router or a judge has none.
    pub speaker: Option<String>,
    pub shortcuts: Shortcuts,
    pub max_bytes: ReplyLimits,
    /// The tokens above which the conversation is compacted.
    pub compact_above: Option<u32>,
    /// If the agent has `on_model_start`: the credentials that it gets.
    pub hook_credentials: Option<BTreeSet<String>>,
}

/// The most bytes of a reply that takes no shortcut, which each step of the turn stores again.
#[derive(Clone, Copy, Default, Deserialize)]
pub(crate) struct ReplyLimits {
    pub answer: usize,
    pub calls: usize,
}

/// The turns that need none of the other steps.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Shortcuts {
    /// The tools that have a step standing ready for a lone call, in the order of those steps.
    pub ready: Vec<String>,
    /// Whether an answer is such a turn.
    pub has_answer: bool,
}

/// The case for an answer that takes a shortcut.
pub(crate) const ANSWER: &str = "answer";
/// The case for a pass that has compacted the conversation, and has no reply.
pub(crate) const AGAIN: &str = "again";
/// The same for one whose request was refused as too long.
pub(crate) const TOO_LONG: &str = "too_long";
/// What the switch says when no shortcut applies.
pub(crate) const FULL_TURN: &str = "none";

/// The texts are sealed, unless they say otherwise.
#[derive(Deserialize)]
pub(crate) struct ModelInput {
    pub settings: String,
    /// A [`Place`], for a call that may be sent live.
    pub context: Option<String>,
    /// The same for any other, if the agent may have a budget.
    pub metered: Option<String>,
    /// Of a question: plain text.
    pub text: Option<String>,
    /// Of a question: the [`Answered::position`] that this step has had before.
    pub position: Option<usize>,
    /// Of a first turn: the opening entries.
    pub opening: Option<String>,
    /// Of a first turn: each [`OfferedTool`].
    pub tools: Option<String>,
    /// Of a later pass in the same execution: what the one before has added.
    #[serde(flatten)]
    pub latest: Part,
    /// The results that its news refers to.
    pub held: Option<Vec<String>>,
}

/// What one pass of the loop has added to a conversation, as the step that ends it says.
#[derive(Default, Deserialize)]
pub(crate) struct Part {
    pub news: Option<String>,
    /// A [`Compacted`](crate::protocol::compaction::Compacted), which comes before the news.
    pub compaction: Option<String>,
    /// The [`Place::part`] that it follows, as plain text.
    pub after: Option<String>,
}

/// What a model's task reads of its run's context.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Place {
    pub session: Option<String>,
    pub turn: usize,
    /// Those of the loop so far.
    pub passes: usize,
    /// Tells the latest of them from one that is run again.
    pub part: Option<String>,
    pub origin: Option<super::record::Origin>,
    pub leg: Option<super::leg::Leg>,
    /// The input tokens of the latest reply, and its [`Answered::position`].
    pub tokens: u64,
    pub position: usize,
    /// The provider has refused this turn's request as too long.
    pub is_too_long: bool,
    /// The latest pass has only compacted.
    pub is_compacted: bool,
    /// See [`Loaded`](super::on_demand::Loaded).
    pub loaded: Vec<String>,
}
