//! What a scripted model says.

use std::time::Duration;

use serde_json::Value;

/// One reply of a [`ScriptedModel`](super::ScriptedModel).
///
/// A hosted model gets it in pieces: one for each word, and one for each call.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    pub(super) text: String,
    pub(super) reasoning: String,
    pub(super) calls: Vec<(String, Value)>,
    pub(super) ending: Ending,
    pub(super) usage: Usage,
    pub(super) status: Option<u16>,
    pub(super) retry_after: Option<Duration>,
    pub(super) pause: Duration,
    /// What goes wrong, and after how many pieces.
    pub(super) mishap: Option<(Mishap, usize)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Ending {
    #[default]
    Whole,
    CutOff,
    Filtered,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub input: u32,
    pub output: u32,
    pub cached: u32,
    pub reasoning: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Mishap {
    Break,
    Stall,
}

impl Reply {
    /// An answer.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A call of a tool. Arguments that are a string are sent as the JSON text that the model wrote.
    pub fn call(tool: impl Into<String>, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    /// An error of the provider, with this HTTP status. The call is repeated after 408, 429 or 5xx.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self { status: Some(status), ..Self::text(message) }
    }

    /// Adds a call to the same turn.
    pub fn and_call(mut self, tool: impl Into<String>, arguments: Value) -> Self {
        self.calls.push((tool.into(), arguments));
        self
    }

    /// Has a hosted model reason first. Where a provider signs that, the signature is `signed:` and the text.
    pub fn reasoning(self, text: impl Into<String>) -> Self {
        Self { reasoning: text.into(), ..self }
    }

    /// Says that it reached the token limit. Unless [`usage`](Self::usage) is set, it has used all those tokens.
    pub fn cut_off(self) -> Self {
        Self { ending: Ending::CutOff, ..self }
    }

    /// Says that a content filter has ended it. The server's ollama has none.
    pub fn filtered(self) -> Self {
        Self { ending: Ending::Filtered, ..self }
    }

    /// Says that it used these tokens. The default is none, for which a budget counts an estimate.
    pub fn usage(self, input: u32, output: u32) -> Self {
        Self { usage: Usage { input, output, ..self.usage }, ..self }
    }

    /// Says how many of the input tokens were cached.
    pub fn cached_tokens(self, cached: u32) -> Self {
        Self { usage: Usage { cached, ..self.usage }, ..self }
    }

    /// Says how many of the output tokens were reasoning.
    pub fn reasoning_tokens(self, reasoning: u32) -> Self {
        Self { usage: Usage { reasoning, ..self.usage }, ..self }
    }

    /// Gives an [`error`](Self::error) the header `Retry-After`.
    pub fn retry_after(self, pause: Duration) -> Self {
        Self { retry_after: Some(pause), ..self }
    }

    /// Pauses for this long after each piece.
    pub fn paced(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    /// Drops the connection after this many pieces.
    pub fn broken_after(self, pieces: usize) -> Self {
        Self { mishap: Some((Mishap::Break, pieces)), ..self }
    }

    /// Falls silent after this many pieces, and keeps the connection open.
    pub fn stalled_after(self, pieces: usize) -> Self {
        Self { mishap: Some((Mishap::Stall, pieces)), ..self }
    }

    pub(super) fn signature(&self) -> Option<String> {
        (!self.reasoning.is_empty()).then(|| format!("signed:{}", self.reasoning))
    }
}
