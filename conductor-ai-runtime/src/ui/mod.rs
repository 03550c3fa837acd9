//! Serves an agent to a browser, in the protocols of two front ends.
//!
//! The browser is not trusted. Of all the messages that it sends, only the last is read, and only its text and its
//! uploads. Everything else comes from the conversation that the application has granted it.

mod ag_ui;
mod chat;
mod http;
mod piece;
mod story;
mod transcript;
mod use_chat;

use std::fmt;

use serde::Serialize;

pub use self::http::ChatResponse;
use crate::{Busy, RunInput};

/// The conversation that one request of a browser may use, and what its runs begin with.
///
/// ```
/// use conductor_ai_runtime::Grant;
///
/// # let (user, chat_id) = ("ann", "7");
/// let grant = Grant::conversation(format!("{user}/{chat_id}")).session_id(user).state("user", user);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Grant {
    conversation: String,
    /// It has no prompt.
    input: RunInput,
    may_answer: bool,
}

impl Grant {
    /// The browser chooses its chat's id. So make the conversation's of that and of the user's, or check whose it is.
    pub fn conversation(id: impl Into<String>) -> Self {
        let conversation = id.into();
        let input = RunInput::new("").conversation(&conversation).if_busy(Busy::Interrupt);
        Self { conversation, input, may_answer: false }
    }

    /// See [`RunInput::session_id`]. [`conversations`](crate::AgentClient::conversations) finds a user's by it.
    pub fn session_id(self, id: impl Into<String>) -> Self {
        Self { input: self.input.session_id(id), ..self }
    }

    /// See [`RunInput::state`]. The browser can neither read nor set it.
    pub fn state(self, key: &str, value: impl Serialize) -> Self {
        Self { input: self.input.state(key, value), ..self }
    }

    /// Lets the browser approve calls, and answer the model's questions. Otherwise the chat waits for whoever has the
    /// run's handle.
    pub fn may_answer(self) -> Self {
        Self { may_answer: true, ..self }
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Grant").field("may_answer", &self.may_answer).finish_non_exhaustive()
    }
}
