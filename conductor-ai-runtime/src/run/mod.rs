//! Starting runs, following them, and steering them.

mod answer;
mod client;
mod events;
mod handle;
mod hosting;
mod input;
mod pulse;
mod reading;
mod runtime;
mod schedule;
mod steering;
mod wait;

pub use self::client::AgentClient;
pub use self::events::Event;
pub use self::handle::{RunHandle, Status};
pub use self::input::RunInput;
pub use self::runtime::AgentRuntime;
pub use self::schedule::Schedule;
pub use self::wait::{Wait, WaitKind};
