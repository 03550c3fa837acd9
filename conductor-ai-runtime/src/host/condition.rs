//! Applies a condition to the turn that a member or a lone agent has just finished.

use std::borrow::Cow;

use conductor_ai::__runtime::Test;
use conductor_ai::{CompletedCall, HookContext, ToolError, ToolResult};
use serde_json::Value;

use super::Harness;
use super::harness::blame;

pub(crate) struct Turn<'a> {
    pub harness: &'a Harness,
    pub ctx: HookContext,
    pub number: u32,
    /// Those of the run.
    pub tokens: u64,
    pub answer: &'a str,
    pub calls: &'a [CompletedCall],
}

impl Turn<'_> {
    pub async fn meets(&self, test: &Test) -> Result<bool, ToolError> {
        Ok(match test {
            Test::Turns(count) => self.number >= *count,
            Test::Text(words) => self.answer.to_lowercase().contains(words),
            Test::Function(function) => {
                let met = self.harness.run(function.call((self.answer.to_owned(), self.ctx.clone()))).await;
                met.map_err(|error| blame("a condition", &error))?
            }
            Test::Tokens(count) => self.tokens >= *count,
            Test::ToolResult { tool, text: words } => {
                let holds = |done: &CompletedCall| text_of(&done.result).to_lowercase().contains(words);
                self.calls.iter().filter(|done| done.call.name == *tool).any(holds)
            }
            Test::All(parts) => {
                Box::pin(self.meets(&parts[0])).await? && Box::pin(self.meets(&parts[1])).await?
            }
            Test::Any(parts) => {
                Box::pin(self.meets(&parts[0])).await? || Box::pin(self.meets(&parts[1])).await?
            }
        })
    }
}

pub(crate) fn text_of(result: &ToolResult) -> Cow<'_, str> {
    match result {
        ToolResult::Value(Value::String(text)) | ToolResult::Error(text) => text.into(),
        ToolResult::Value(value) => value.to_string().into(),
    }
}
