//! What a scripted model says.

use serde_json::Value;

/// One reply of a [`ScriptedModel`](super::ScriptedModel).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    pub(super) text: String,
    pub(super) calls: Vec<(String, Value)>,
    pub(super) is_cut_off: bool,
    pub(super) usage: (u32, u32),
    pub(super) status: Option<u16>,
}

impl Reply {
    /// An answer.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A call of a tool.
    pub fn call(tool: impl Into<String>, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    /// A refusal by the provider, with this HTTP status. The server retries it.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self { status: Some(status), ..Self::text(message) }
    }

    /// Adds a call to the same turn.
    pub fn and_call(mut self, tool: impl Into<String>, arguments: Value) -> Self {
        self.calls.push((tool.into(), arguments));
        self
    }

    /// Says that it reached the token limit. Unless [`usage`](Self::usage) is set, it has used all those tokens.
    pub fn cut_off(self) -> Self {
        Self { is_cut_off: true, ..self }
    }

    /// Says that it used these tokens. The default is none.
    pub fn usage(self, input: u32, output: u32) -> Self {
        Self { usage: (input, output), ..self }
    }
}
