//! Define durable AI agents for [Conductor](https://github.com/conductor-oss/conductor): their
//! tools, callbacks and guardrails. This crate does no I/O; `conductor-ai-runtime` runs them.
//!
//! ```
//! use conductor_ai::{Agent, tool};
//!
//! /// Get the weather forecast for a city.
//! #[tool]
//! async fn get_weather(city: &str, days: Option<u32>) -> String {
//!     format!("Sunny in {city} for {} days", days.unwrap_or(1))
//! }
//!
//! let agent = Agent::builder("assistant")
//!     .model("anthropic/claude-sonnet-4-6")
//!     .instructions("Be brief.")
//!     .tool(get_weather::tool())
//!     .build()?;
//! # Ok::<(), conductor_ai::BuildError>(())
//! ```

// The macros name this crate by an absolute path, which must also hold inside it.
extern crate self as conductor_ai;

mod agent;
mod builtin;
mod callback;
mod context;
mod decode;
mod error;
mod guardrail;
mod message;
mod names;
mod schema;
mod team;
#[cfg(feature = "testing")]
pub mod testing;
mod tool;
mod work;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

pub use conductor_ai_macros::{Tool, callbacks, tool, tools};

pub use self::agent::{Agent, AgentBuilder, ReasoningEffort};
pub use self::builtin::{Api, ApiError, Cli, Http, Inbox, Mcp, Media, VectorStore};
pub use self::callback::{CallOverride, CallbackHandler, HookResult};
pub use self::context::{
    CredentialError, HookContext, Secret, State, StateError, ToolContext, ToolContextBuilder,
};
pub use self::error::{BuildError, TerminalError, ToolError};
pub use self::guardrail::{Guardrail, OnFail, Verdict};
pub use self::message::{CompletedCall, Message, ModelReply, ToolCall, ToolResult};
pub use self::team::{Condition, Router, Rule, Strategy, Turns};
pub use self::tool::{RetryPolicy, RunTool, ToolDef, Tools};

#[doc(hidden)]
#[path = "runtime.rs"]
pub mod __runtime;
