//! The pieces of a hosted model's reply, its retries and the progress of tools, which travel through the server's event stream.
//!
//! That stream may lose or repeat any of them, so each says where it belongs.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::model_call::{Retry, Span};
use super::record::Origin;
use crate::client::{Api, ServerEvent};

/// The server's own events of this type hold a step's name.
const EVENT_TYPE: &str = "thinking";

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

/// What a call's tool has said of its progress since the last such event.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    /// See [`call_id`].
    pub call: String,
    pub agent: String,
    /// The model's id of the call.
    pub id: String,
    /// Each text, after a number that rises from one to the next, also in a later attempt.
    pub notes: Vec<(u64, String)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Retrying {
    /// See [`call_id`].
    pub call: String,
    pub agent: String,
    pub retry: Retry,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Heard {
    Piece(Piece),
    Progress(Progress),
    Retrying(Retrying),
}

/// The content of one event.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sent {
    /// That of the [`Origin`]. The server keeps the events of a deleted run for minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nonce: Option<String>,
    #[serde(flatten)]
    pub heard: Heard,
}

impl Sent {
    pub fn of(event: &ServerEvent) -> Option<Self> {
        serde_json::from_str(&Some(event).filter(|event| event.kind == EVENT_TYPE)?.content()?).ok()
    }
}

pub(crate) async fn send(api: &Api, origin: &Origin, heard: Heard) -> crate::Result<()> {
    let sent = Sent { nonce: origin.nonce.clone(), heard };
    api.push_event(&origin.root, EVENT_TYPE, &json!(sent).to_string()).await
}

/// Tells one step in one turn from all others, and is the same for each attempt.
pub(crate) fn call_id(execution: &str, reference: &str) -> String {
    format!("{execution}/{reference}")
}
