//! Handles, results, events and conversations as folds over a journal, which is how the embedded engine's runs are read.

mod check;
mod client;
mod conversation;
mod events;
mod handle;
mod position;
mod result;
mod retry;
mod stretches;
mod teller;
mod trace;
mod waits;

pub(super) use self::check::check_embedded;
pub(super) use self::client::EmbeddedClient;
pub(super) use self::conversation::EmbeddedConversation;
pub(crate) use self::handle::EmbeddedRun;
