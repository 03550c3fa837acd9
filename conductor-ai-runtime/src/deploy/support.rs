//! Whether this build and this server can run an agent's tools at all.

use conductor_ai::__runtime::{AgentSpec, ToolKind, tool_spec};

use crate::Result;
use crate::client::{Api, MESSAGES_ARE_OFF};

/// What is missing, if anything is.
pub(super) async fn check(api: &Api, agent: &AgentSpec) -> Result<Option<String>> {
    for tool in agent.tools.iter().map(tool_spec) {
        let needs = |feature| {
            format!("the tool `{}` needs the `{feature}` feature of conductor-ai-runtime", tool.name)
        };
        match &tool.kind {
            ToolKind::Cli(_) if !cfg!(feature = "cli") => return Ok(Some(needs("cli"))),
            ToolKind::Mcp(mcp) if mcp.hosted && !cfg!(feature = "mcp") => return Ok(Some(needs("mcp"))),
            _ if tool.is_task("pull_workflow_messages") && !api.has_message_queue().await? => {
                return Ok(Some(MESSAGES_ARE_OFF.to_owned()));
            }
            _ => {}
        }
    }
    Ok(None)
}
