//! A reply, its calls and the lines of a conversation, as recordings and the tasks of earlier formats hold them.

use conductor_ai::{CompletedCall, Message, Reasoning, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Outcome;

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
    /// The task that holds the real result.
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

impl End {
    /// As a team of an earlier format reads the end of a member.
    pub fn of(outcome: &Outcome, reason: &str) -> Self {
        let (kind, guardrail, text) = match outcome.clone() {
            Outcome::Rejected => (EndKind::Rejected, None, None),
            Outcome::Refused { guardrail } => (EndKind::Refused, Some(guardrail), None),
            Outcome::InvalidAnswer { text } => (EndKind::Refused, None, Some(text)),
            Outcome::TurnLimit => (EndKind::TurnLimit, None, None),
            Outcome::CutOff => (EndKind::CutOff, None, None),
            Outcome::Stopped => (EndKind::Stopped, None, None),
            Outcome::TimedOut => (EndKind::TimedOut, None, None),
            Outcome::Failed | Outcome::Cancelled | Outcome::OverBudget { .. } => {
                (EndKind::Failed, None, None)
            }
        };
        Self { kind, reason: reason.to_owned(), guardrail: guardrail.unwrap_or_default(), text }
    }

    pub fn outcome(&self) -> Outcome {
        if let Some(text) = &self.text {
            return Outcome::InvalidAnswer { text: text.clone() };
        }
        match self.kind {
            EndKind::Rejected => Outcome::Rejected,
            EndKind::Refused => Outcome::Refused { guardrail: self.guardrail.clone() },
            EndKind::TurnLimit => Outcome::TurnLimit,
            EndKind::CutOff => Outcome::CutOff,
            EndKind::Stopped => Outcome::Stopped,
            EndKind::TimedOut => Outcome::TimedOut,
            EndKind::Failed => Outcome::Failed,
        }
    }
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
    /// The task that holds the real result.
    #[serde(default, skip_serializing)]
    pub at: Option<String>,
}

impl Entry {
    pub fn new(message: Message, seeded: bool) -> Self {
        Self { message, private: false, seeded, at: None }
    }
}

/// The calls among a turn's news. Their results follow them in the same order.
pub(crate) fn completed_calls(news: &[Entry]) -> impl Iterator<Item = CompletedCall> {
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for entry in news {
        match &entry.message {
            Message::Assistant(reply) => calls.extend(&reply.tool_calls),
            Message::Tool { result, .. } => results.push(result),
            _ => {}
        }
    }
    calls.into_iter().zip(results).map(|(call, result)| CompletedCall::new(call.clone(), result.clone()))
}
