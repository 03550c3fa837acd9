//! Starting runs, following them, and steering them.

mod answer;
mod client;
mod conversation;
mod decision;
#[cfg(feature = "embedded")]
mod embedded;
mod event;
mod events;
mod follow;
mod fork;
mod handle;
mod hosting;
mod input;
mod keys;
mod legs;
mod listing;
mod live;
#[cfg(feature = "embedded")]
mod mailing;
mod narrator;
mod patience;
mod position;
mod progress;
mod pulse;
mod query;
mod reading;
mod recovery;
mod refusals;
mod result;
mod runtime;
mod schedule;
mod shedding;
mod spans;
mod steering;
mod stretches;
mod teller;
mod versions;
mod wait;
mod watch;

pub use self::client::AgentClient;
pub use self::conversation::Conversation;
pub use self::decision::{ApprovalReason, Decision, PendingCall};
#[cfg(feature = "replay")]
pub(crate) use self::embedded::EmbeddedRun;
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
