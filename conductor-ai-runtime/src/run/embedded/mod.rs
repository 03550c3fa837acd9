//! The client, the handles and the conversations of the embedded engine.

mod check;
mod client;
mod conversation;
mod events;
mod handle;
mod position;
mod retry;
mod teller;
mod trace;
mod waits;

pub(super) use self::check::check_embedded;
pub(super) use self::client::EmbeddedClient;
pub(super) use self::conversation::EmbeddedConversation;
pub(crate) use self::handle::EmbeddedRun;
