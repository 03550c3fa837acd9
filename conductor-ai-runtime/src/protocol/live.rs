//! The pieces of a hosted model's reply, which travel through the server's event stream.
//!
//! That stream may lose or repeat any of them, so each says where it belongs.

use serde::{Deserialize, Serialize};

use crate::client::ServerEvent;

/// The server's own events of this type hold a step's name.
pub(crate) const EVENT_TYPE: &str = "thinking";

/// An attempt begins with a piece that is empty.
#[derive(Serialize, Deserialize)]
pub(crate) struct Piece {
    /// See [`call_id`].
    pub call: String,
    pub agent: String,
    /// Differs each time that the call is made.
    pub attempt: String,
    pub text: Span,
    pub reasoning: Span,
}

impl Piece {
    pub fn of(event: &ServerEvent) -> Option<Self> {
        serde_json::from_str(&Some(event).filter(|event| event.kind == EVENT_TYPE)?.content()?).ok()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Span {
    /// How many bytes come before it.
    pub offset: usize,
    pub content: String,
}

/// Tells one step in one turn from all others, and is the same for each attempt.
pub(crate) fn call_id(execution: &str, reference: &str) -> String {
    format!("{execution}/{reference}")
}
