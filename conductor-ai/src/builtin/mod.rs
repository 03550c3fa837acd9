//! Tools that need no Rust body.

mod agent;
mod api;
mod cli;
mod code;
mod http;
mod mcp;
mod media;
mod people;
mod rag;
mod task;

use serde_json::{Value, json};

pub use self::api::{Api, ApiError, ApiOperation};
pub use self::cli::Cli;
pub use self::http::Http;
pub use self::mcp::Mcp;
pub use self::media::Media;
pub use self::people::Inbox;
pub use self::rag::VectorStore;
use crate::ToolDef;
use crate::spec::ToolSpec;

impl ToolDef {
    fn with_hosted_defaults(self) -> Self {
        if self.0.is_hosted() { self.edit(ToolSpec::add_hosted_defaults) } else { self }
    }
}

/// The schema of a parameter that is a string.
pub(crate) fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}
