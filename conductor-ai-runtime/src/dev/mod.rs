//! A real Conductor server on this machine, and a model that follows a script.
//!
//! Together they run an agent from end to end without a provider's key or a network.
//!
//! ```no_run
//! use conductor_ai::Agent;
//! use conductor_ai_runtime::AgentRuntime;
//! use conductor_ai_runtime::dev::{DevServer, Reply, ScriptedModel};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let model = ScriptedModel::start()?;
//! model.script("greeter", [Reply::text("Hello.")]);
//! let server = DevServer::builder().model(&model).start().await?;
//!
//! let agent = Agent::builder("greeter").model("openai/greeter").build()?;
//! let result = AgentRuntime::new(server.config())?.run(&agent, "Hi").await?;
//! assert_eq!(result.text(), "Hello.");
//! # Ok(()) }
//! ```

mod cache;
mod jar;
mod java;
mod model;
mod process;
mod server;

pub use self::model::{ModelRequest, OfferedTool, Reply, ScriptedModel};
pub use self::server::{DevServer, DevServerBuilder};
use crate::{Error, ErrorKind};

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Dev, message)
}
