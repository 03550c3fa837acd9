//! What a run gives back.

use conductor_ai::{CompletedCall, Message, State};
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// A run's answer, and how it came about.
#[derive(Clone, Debug, Default)]
pub struct RunResult {
    pub(super) execution_id: String,
    pub(super) text: String,
    pub(super) state: State,
    pub(super) messages: Vec<Message>,
    pub(super) tool_calls: Vec<CompletedCall>,
    pub(super) usage: TokenUsage,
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

impl RunResult {
    /// The run's id on the server.
    pub fn execution_id(&self) -> &str {
        &self.execution_id
    }

    /// The answer. One that is a JSON object comes back as equal JSON, without its spacing.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The answer, read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.text).map_err(|error| {
            Error::invalid(format!("the answer is not a `{}`: {error}", std::any::type_name::<T>()))
                .of_run(&self.execution_id)
        })
    }

    /// The state that the tools left.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Each call as the model made it, with the result as the model saw it.
    pub fn tool_calls(&self) -> &[CompletedCall] {
        &self.tool_calls
    }

    /// The conversation, without the instructions and without answers that a guardrail refused.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The tokens that it used.
    pub fn usage(&self) -> TokenUsage {
        self.usage
    }
}
