//! Tools that need no Rust body.

mod agent;
mod api;
mod cli;
mod empty_lists;
mod headers;
mod http;
pub mod layout;
mod mcp;
mod media;
mod people;
mod rag;
mod task;

use serde_json::{Value, json};

pub use self::api::{Api, ApiError, ApiOperation};
pub use self::cli::{Cli, CliSpec};
pub use self::headers::Headers;
pub(crate) use self::http::check_url;
pub use self::http::{Http, HttpSpec};
pub use self::mcp::{Mcp, McpServer, McpSpec};
pub use self::media::Media;
pub use self::people::Inbox;
pub use self::rag::VectorStore;
pub use self::task::{TaskKind, TaskSpec};
use crate::ToolDef;
use crate::tool::ToolSpec;

const DEFAULT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

impl ToolDef {
    fn with_hosted_defaults(self) -> Self {
        if self.0.is_hosted() { self.edit(ToolSpec::add_hosted_defaults) } else { self }
    }
}

impl ToolSpec {
    /// Those of a built-in tool that our worker runs: it may not be safe to run twice.
    pub fn add_hosted_defaults(&mut self) {
        self.timeout.get_or_insert(DEFAULT_TIMEOUT);
        self.retries.count.get_or_insert(0);
    }
}

/// The schema of a parameter that is a string.
pub(crate) fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}
