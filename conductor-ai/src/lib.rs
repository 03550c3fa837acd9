//! Define durable AI agents: their tools, callbacks and guardrails. This crate uses no network and no executor.
//! `conductor-ai-runtime` runs them in your process, and stores each step in a SQLite file or on a
//! [Conductor](https://github.com/conductor-oss/conductor) server.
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
//!     .model("anthropic/claude-sonnet-5-5")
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
#[cfg(feature = "files")]
mod files;
mod flow;
mod guardrail;
mod headers;
mod length;
mod message;
mod model;
mod names;
mod retry;
mod sandbox;
mod schema;
mod secret;
mod setup;
#[cfg(feature = "skills")]
mod skills;
mod spec;
mod team;
#[cfg(feature = "testing")]
pub mod testing;
mod tool;
mod url;
mod work;
mod workspace;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

/// ```
/// /// Submit the final answer.
/// #[derive(conductor_ai::Tool, serde::Deserialize, schemars::JsonSchema)]
/// #[tool(retry_count = 0)]
/// struct SubmitAnswer {
///     answer: String,
/// }
///
/// impl conductor_ai::RunTool for SubmitAnswer {
///     type Output = usize;
///
///     async fn run(self, _: &conductor_ai::ToolContext) -> usize {
///         self.answer.len()
///     }
/// }
///
/// assert_eq!(SubmitAnswer::tool().name(), "submit_answer");
/// ```
pub use conductor_ai_macros::Tool;
/// ```
/// use conductor_ai::{CallbackHandler, HookContext, HookResult, callbacks};
///
/// struct Signature;
///
/// #[callbacks]
/// impl CallbackHandler for Signature {
///     async fn on_agent_end(&self, answer: String, _: &HookContext) -> HookResult<String> {
///         Ok(Some(format!("{answer}\n\nYour support team")))
///     }
/// }
/// ```
pub use conductor_ai_macros::callbacks;
/// ```
/// /// Get the weather forecast for a city.
/// #[conductor_ai::tool(timeout_seconds = 10)]
/// async fn get_weather(city: &str, days: Option<u32>) -> String {
///     format!("Sunny in {city} for {} days", days.unwrap_or(1))
/// }
///
/// assert_eq!(get_weather::tool().input_schema()["required"][0], "city");
/// ```
pub use conductor_ai_macros::tool;
/// ```
/// use conductor_ai::{Tools, tools};
///
/// struct Shop {
///     stock: u32,
/// }
///
/// #[tools]
/// impl Shop {
///     /// Say whether this many can be ordered.
///     #[tool]
///     fn has_stock(&self, count: u32) -> bool {
///         count <= self.stock
///     }
/// }
///
/// assert_eq!(Shop { stock: 3 }.into_tools()[0].name(), "has_stock");
/// ```
pub use conductor_ai_macros::tools;

pub use self::agent::AgentBuilder;
pub use self::builtin::{Api, ApiError, ApiOperation, Cli, Http, Inbox, Mcp, Media, VectorStore};
pub use self::callback::{CallOverride, CallbackHandler, HookResult};
pub use self::context::{
    CredentialError, HookContext, RunUsage, State, StateError, StateView, ToolContext, ToolContextBuilder,
};
pub use self::error::{BuildError, TerminalError, ToolError};
pub use self::flow::{Flow, FlowError};
pub use self::guardrail::{Guardrail, OnFail, Verdict};
pub use self::message::{Citation, CompletedCall, Message, ModelReply, Reasoning, ToolCall, ToolResult};
pub use self::model::{
    Image, Model, ModelApi, ModelError, ModelErrorKind, ReasoningEffort, TokenUsage, ToolChoice, provider,
};
pub use self::retry::RetryPolicy;
pub use self::sandbox::{Sandbox, executor};
pub use self::secret::Secret;
#[cfg(feature = "skills")]
pub use self::skills::{Skills, SkillsError};
pub use self::spec::{Agent, Budget, Compaction, OnDeadline, Price, ToolDef};
pub use self::team::{Condition, Gates, Handoffs, Plan, Planner, Router, Strategy, Turns};
pub use self::tool::{RunTool, Tools};
pub use self::workspace::Workspace;

#[doc(hidden)]
#[path = "runtime.rs"]
pub mod __runtime;
