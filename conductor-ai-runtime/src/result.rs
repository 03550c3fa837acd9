//! What a run gives back.

use std::collections::BTreeMap;

use conductor_ai::{CompletedCall, Message, State, StateView, TokenUsage};

/// A run's answer, and how it came about.
#[derive(Clone, Debug, Default)]
pub struct RunResult {
    pub(crate) execution_id: String,
    pub(crate) text: String,
    pub(crate) state: State,
    pub(crate) messages: Vec<Message>,
    pub(crate) tool_calls: Vec<CompletedCall>,
    pub(crate) member_answers: BTreeMap<String, String>,
    pub(crate) usage: BTreeMap<String, TokenUsage>,
}

impl RunResult {
    /// The run's id on the server.
    pub fn execution_id(&self) -> &str {
        &self.execution_id
    }

    /// The answer. If the server's model has written a JSON object, it comes back without its spacing.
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

    /// The tokens of all its model calls, those of its guardrails and sub-agents included.
    pub fn usage(&self) -> TokenUsage {
        self.usage.values().copied().sum()
    }

    /// The same for each model that has replied, by its name as `provider/model`.
    pub fn usage_by_model(&self) -> impl Iterator<Item = (&str, TokenUsage)> {
        self.usage.iter().map(|(model, usage)| (model.as_str(), *usage))
    }
}
