//! Starting runs, following them, and steering them.

mod answer;
mod client;
mod conversation;
mod conversations;
mod decision;
mod downloads;
mod earlier;
mod event;
mod events;
mod files;
mod finding;
mod flow_events;
mod follow;
mod fork;
mod handle;
mod input;
#[cfg(feature = "inspector")]
mod inspection;
mod listing;
mod narrator;
mod position;
mod query;
mod redo;
mod refusals;
mod result;
mod runtime;
mod schedule;
mod starting;
mod steering;
mod stretches;
mod teller;
mod trace;
mod versions;
mod wait;
mod waits;

pub use self::client::AgentClient;
pub use self::conversation::Conversation;
#[cfg(feature = "ui")]
pub(crate) use self::conversation::Exchange;
pub use self::conversations::{ConversationSummary, Conversations};
pub use self::decision::{ApprovalReason, Decision, PendingCall};
pub use self::event::{Event, TimedEvent};
pub use self::handle::RunHandle;
pub use self::input::{Busy, RunInput};
pub use self::query::{RunQuery, RunSummary};
pub use self::runtime::AgentRuntime;
pub use self::schedule::Schedule;
pub use self::versions::AgentVersion;
#[cfg(feature = "replay")]
pub(crate) use self::wait::decided;
pub use self::wait::{Wait, WaitKind};
#[cfg(feature = "replay")]
pub(crate) use self::waits::wait_at;
