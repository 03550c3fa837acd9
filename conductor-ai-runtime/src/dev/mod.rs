//! A real Conductor server on this machine, and a model that follows a script.
//!
//! Together they run an agent from end to end without a provider's key or a network.
//!
//! [`AgentTest`] sets up both for a test.

mod cache;
#[cfg(feature = "evals")]
pub mod evals;
#[cfg(any(feature = "evals", feature = "replay"))]
mod files;
mod jar;
mod java;
mod lookup;
mod model;
mod process;
#[cfg(feature = "replay")]
mod replay;
mod server;
#[cfg(unix)]
mod shared;
mod test;

#[doc(no_inline)]
pub use conductor_ai::provider::OfferedTool;

pub use self::model::{ModelRequest, Reply, ScriptedModel};
#[cfg(feature = "replay")]
pub use self::replay::Recording;
pub use self::server::{DevServer, DevServerBuilder};
pub use self::test::AgentTest;
use crate::{Error, ErrorKind};

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Dev, message)
}
