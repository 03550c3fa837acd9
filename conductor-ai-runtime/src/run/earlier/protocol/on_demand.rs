//! What is said of the tools that are loaded on demand.

use serde::Deserialize;
use serde_json::Value;

/// Beside a call's arguments: the tool that the model has named.
pub(crate) const TOOL_NAME: &str = "_agent_tool_name";
/// There too: whether the workflow knows that this tool needs its checks.
pub(crate) const IS_LISTED: &str = "_agent_is_listed";
/// There too, for a search: the sealed `OfferedTool`s of those MCP servers that are on demand.
pub(crate) const DISCOVERED: &str = "_agent_discovered";

/// In the output of the step that loads: a list for each model.
pub(crate) const TOOLS: &str = "tools";
/// There too: the bytes that the loop holds of this step, and of a hook's messages.
pub(crate) const SPENT: &str = "spent";

/// The input of the step that lists a turn's tools for the server's model.
#[derive(Deserialize)]
pub(crate) struct LoadInput {
    /// A sealed [`Loaded`].
    pub context: String,
    pub models: Vec<String>,
    /// For each of those, the tools that it is always offered.
    pub known: Vec<Vec<Value>>,
    /// As [`DISCOVERED`].
    pub discovered: Option<String>,
    pub spent: Option<usize>,
}

/// What a turn's context says of them.
#[derive(Deserialize)]
pub(crate) struct Loaded {
    /// The names of those that have been found, the latest last.
    #[serde(default)]
    pub loaded: Vec<String>,
}
