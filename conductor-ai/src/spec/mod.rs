//! What agents and tools are made of. Their constructors and builders are above, in `agent`, `tool` and `builtin`.

mod answer;
mod budget;
mod cli;
mod code;
mod compaction;
mod deadline;
mod empty_lists;
mod http;
pub mod layout;
mod mcp;
mod needs;
mod task;
mod tree;

pub(crate) use self::answer::AnswerType;
pub use self::budget::{Budget, BudgetSpec, Price};
pub(crate) use self::budget::{Metering, Rates};
pub use self::cli::CliSpec;
pub use self::code::CodeSpec;
pub(crate) use self::code::Program;
pub use self::compaction::Compaction;
pub use self::deadline::OnDeadline;
pub use self::http::HttpSpec;
pub use self::mcp::{McpServer, McpSpec};
pub use self::needs::Needs;
pub use self::task::{TaskKind, TaskSpec};
pub use self::tree::{Agent, AgentSpec, ComputedInstructions, Handler, Team, ToolDef, ToolKind, ToolSpec};
