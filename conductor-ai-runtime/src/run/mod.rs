//! Starting runs, following them, and steering them.

mod answer;
mod client;
mod event;
mod events;
mod fork;
mod handle;
mod hosting;
mod input;
mod keys;
mod legs;
mod listing;
mod live;
mod patience;
mod position;
mod pulse;
mod reading;
mod recovery;
mod runtime;
mod schedule;
mod spans;
mod steering;
mod teller;
mod versions;
mod wait;
mod watch;

pub use self::client::AgentClient;
pub use self::event::{Event, TimedEvent};
pub use self::handle::{RunHandle, Status};
pub use self::input::RunInput;
pub use self::listing::{RunQuery, RunSummary};
pub use self::runtime::AgentRuntime;
pub use self::schedule::Schedule;
pub use self::versions::AgentVersion;
pub use self::wait::{Wait, WaitKind};
