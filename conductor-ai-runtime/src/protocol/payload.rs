//! The input of a run on a server, and of the tasks that other programs serve.

use conductor_ai::Message;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::nonce;
use super::sealed::unseal;

/// The description of a call's task. A model cannot set it, as it could a key among the arguments.
pub(crate) const FORKED_CALL: &str = "conductor-ai call";

/// The key in a run's `context` for what is not state.
pub(crate) const EXTRAS: &str = "conductor-ai:input";

/// The key under which a team's context travels, sealed, to and from a member.
pub(crate) const PACKED: &str = "conductor-ai:team";

/// The key in a run's `context` for its files from memory, as `data:` URLs. No step copies them.
pub(crate) const ATTACHMENTS: &str = "conductor-ai:attachments";

pub(crate) fn media_of(message: &mut Message) -> &mut [String] {
    if let Message::User { media, .. } = message { media } else { &mut [] }
}

/// How the reason begins with which a worker cancels a run after a tool's fatal error.
pub(crate) const FATAL: &str = "A fatal error: ";

/// What [`EXTRAS`] says of who has started a run.
#[derive(Default, Deserialize)]
pub(crate) struct Starter {
    /// Empty if it has none. An older release did not say.
    pub domain: Option<String>,
    pub conversation: Option<InConversation>,
}

/// A run's place in its conversation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct InConversation {
    /// A hash of the conversation's domain and id. Empty for a run that is [alone](Self::alone).
    pub key: String,
    /// From 0.
    pub number: usize,
    /// See [`nonce`].
    pub nonce: String,
    /// How many of its messages are from earlier runs. A process of release 0.1.0 cannot read a place without it.
    pub seeded: usize,
    /// A hash of the idempotency key of each of the latest starts, up to its own.
    pub starts: Vec<String>,
    /// The conversation's own. Release 0.1.0 has kept none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The id of the note by which its session finds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl InConversation {
    /// For a run that is in none and needs a nonce. A workflow that is already deployed looks for one only here.
    pub fn alone() -> Self {
        Self { nonce: nonce::new(), ..Self::default() }
    }
}

impl Starter {
    pub fn of(run_input: &Value) -> Self {
        run_input["context"][EXTRAS].as_str().and_then(|sealed| unseal(sealed).ok()).unwrap_or_default()
    }
}

/// What a router says when the work is finished.
pub(crate) const DONE: &str = "DONE";

/// The key of what a call's task is told beside its arguments, sealed.
pub(crate) const CALL_INFO: &str = "_agent_call";

/// Stands between a file's URL and its type, where the user has given that.
pub(crate) const MEDIA_TYPE: &str = "#media_type=";

/// The URL of a file, and its type if it has been given one.
pub(crate) fn split_media_type(url: &str) -> (&str, Option<&str>) {
    url.rsplit_once(MEDIA_TYPE).map_or((url, None), |(url, media_type)| (url, Some(media_type)))
}

/// In the output of a call's task: what it has changed in the state.
pub(crate) const UPDATES: &str = "_state_updates";
pub(crate) const REMOVALS: &str = "_state_removals";
