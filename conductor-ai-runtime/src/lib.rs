//! Runs [`conductor_ai`] agents, on a SQLite file or on a Conductor server.
//!
//! Either engine stores every step of a run. [`AgentRuntime`] deploys an agent, runs its loop, calls its hosted models
//! and hosts its tools, hooks and guardrails. [`AgentClient`] starts and steers runs, and runs none of your code. The
//! feature `dev` adds a local server and a scripted model, for tests, and `mcp-server` serves tools to MCP clients.

mod cache;
mod client;
mod config;
mod deploy;
#[cfg(feature = "dev")]
pub mod dev;
mod engine;
mod error;
mod files;
mod host;
#[cfg(feature = "inspector")]
#[doc(hidden)]
pub mod inspector;
mod journal;
mod machine;
mod mask;
#[cfg(feature = "mcp-server")]
mod mcp_server;
#[cfg_attr(not(feature = "models"), expect(dead_code, reason = "only a hosted model needs all of it"))]
mod model;
mod outcome;
#[cfg(any(feature = "cli", feature = "sandbox"))]
mod process;
mod protocol;
mod result;
mod run;
#[cfg(feature = "sandbox")]
mod sandbox;
mod status;
mod trace;
#[cfg(feature = "ui")]
mod ui;
mod versioned;
mod worker;
mod workflow;

use std::sync::{Mutex, MutexGuard, PoisonError};

use conductor_ai::__runtime::json_length;

#[doc(no_inline)]
pub use conductor_ai::TokenUsage;
use hex::encode as hex;
/// The version that [`Config::tracer`] takes.
#[cfg(feature = "otel")]
#[doc(no_inline)]
pub use opentelemetry;

pub use self::config::Config;
pub use self::deploy::{Deployment, Finding, ServerCheck, Severity};
pub use self::error::{Error, ErrorKind, Result};
#[cfg(feature = "mcp-server")]
pub use self::mcp_server::McpServer;
pub use self::outcome::{BudgetLimit, Outcome, OutcomeKind};
pub use self::result::RunResult;
pub use self::run::{
    AgentClient, AgentRuntime, AgentVersion, ApprovalReason, Busy, Conversation, ConversationSummary,
    Conversations, Decision, Event, PendingCall, RunHandle, RunInput, RunQuery, RunSummary, Schedule,
    TimedEvent, Wait, WaitKind,
};
pub use self::status::Status;
#[cfg(feature = "ui")]
pub use self::ui::{ChatResponse, Grant};
pub use self::worker::Health;
pub use self::workflow::Workflow;

fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
