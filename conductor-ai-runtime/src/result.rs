//! What a run gives back.

use std::collections::BTreeMap;

use conductor_ai::{CompletedCall, Message, State, StateView};

/// A run's answer, and how it came about.
#[derive(Clone, Debug, Default)]
pub struct RunResult {
    pub(crate) execution_id: String,
    pub(crate) text: String,
    pub(crate) state: State,
    pub(crate) messages: Vec<Message>,
    pub(crate) tool_calls: Vec<CompletedCall>,
    pub(crate) member_answers: BTreeMap<String, String>,
    pub(crate) usage: TokenUsage,
}

impl RunResult {
    /// The run's id on the server.
    pub fn execution_id(&self) -> &str {
        &self.execution_id
    }

    /// The answer. One that is a JSON object comes back as equal JSON, without its spacing.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The state that the tools left.
    pub fn state(&self) -> StateView<'_> {
        (&self.state).into()
    }

    /// Each call as the model made it, with the result as the model saw it. A team's are its members'.
    pub fn tool_calls(&self) -> &[CompletedCall] {
        &self.tool_calls
    }

    /// The conversation, without the instructions and without answers that a guardrail refused.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The answer of one member of a parallel or sequential team, if that member ran.
    pub fn member_answer(&self, member: &str) -> Option<&str> {
        self.member_answers.get(member).map(String::as_str)
    }

    /// The tokens that it used.
    pub fn usage(&self) -> TokenUsage {
        self.usage
    }
}

/// The tokens of all model calls in a run, those of its guardrails and sub-agents included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TokenUsage {
    /// Sent to models.
    pub input: u64,
    /// Written by models.
    pub output: u64,
}

impl TokenUsage {
    /// Both together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}
