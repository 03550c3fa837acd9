//! What a step waits for, and the decisions that it takes.

use conductor_ai::ToolCall;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::client::Api;
use crate::protocol::sealed::seal;
pub(crate) use crate::protocol::waits::{CallDecision, ShownCall};

/// In the answer to an approval: each [`CallDecision`], sealed.
pub(crate) const DECISIONS: &str = "_agent_decisions";
/// Beside that: whether any has other arguments.
pub(crate) const IS_EDITED: &str = "_agent_is_edited";

/// What a HUMAN step waits for, in its input `wait`.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Awaited {
    Approval {
        calls: Vec<ShownCall>,
        reasons: Vec<String>,
        /// By how many bytes changed arguments may grow, or must shrink. A workflow that takes no [`CallDecision`] does not say.
        room: Option<isize>,
    },
    Review {
        guardrail: String,
        reason: String,
        content: String,
    },
    Question {
        call: ToolCall,
    },
    /// In format 1 the transcript is the step's input `conversation`, as inert text.
    Selection {
        agents: Vec<String>,
        transcript: Option<String>,
    },
}

/// The part of an approval's answer that carries `decisions`.
pub(crate) async fn answer_with(api: &Api, decisions: &[CallDecision]) -> Map<String, Value> {
    let is_edited = decisions.iter().any(|decision| decision.arguments.is_some());
    let sealed = api.storable(&seal(&decisions)).await.into();
    Map::from_iter([(DECISIONS.to_owned(), sealed), (IS_EDITED.to_owned(), is_edited.into())])
}
