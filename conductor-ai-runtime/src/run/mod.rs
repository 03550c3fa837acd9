//! Starting runs, following them, and steering them.

mod answer;
mod client;
mod event;
mod events;
mod handle;
mod hosting;
mod input;
mod legs;
mod live;
mod patience;
mod pulse;
mod reading;
mod runtime;
mod schedule;
mod steering;
mod wait;
mod watch;

pub use self::client::AgentClient;
pub use self::event::Event;
pub use self::handle::{RunHandle, Status};
pub use self::input::RunInput;
pub use self::runtime::AgentRuntime;
pub use self::schedule::Schedule;
pub use self::wait::{Wait, WaitKind};
