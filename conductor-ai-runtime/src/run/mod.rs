//! Starting runs, following them, and steering them.

mod answer;
mod client;
mod conversation;
mod decision;
mod earlier;
mod event;
mod events;
mod follow;
mod fork;
mod handle;
mod input;
mod listing;
mod narrator;
mod position;
mod query;
mod refusals;
mod result;
mod runtime;
mod schedule;
mod shedding;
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
pub use self::decision::{ApprovalReason, Decision, PendingCall};
pub use self::event::{Event, TimedEvent};
pub use self::handle::RunHandle;
pub use self::input::RunInput;
pub use self::query::{RunQuery, RunSummary};
pub use self::runtime::AgentRuntime;
pub use self::schedule::Schedule;
pub use self::versions::AgentVersion;
#[cfg(feature = "replay")]
pub(crate) use self::wait::decided;
pub use self::wait::{Wait, WaitKind};
#[cfg(feature = "replay")]
pub(crate) use self::waits::wait_at;
