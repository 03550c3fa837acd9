//! Both sides of MCP: an agent uses the tools of a server on stdio, which is this program, started with `serve`.

use conductor_ai::{Mcp, ToolDef, tool};
use conductor_ai_examples::{Setup, calls_then_report, print};
use conductor_ai_runtime::McpServer;
use serde_json::json;

/// Give the motto of the day.
#[tool]
fn motto() -> &'static str {
    "Measure twice."
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    if std::env::args().any(|argument| argument == "serve") {
        return Ok(McpServer::new("mottos", [motto::tool()]).serve_stdio().await?);
    }
    let setup = Setup::start(calls_then_report([("motto", json!({}))])).await?;

    let server = Mcp::stdio([std::env::current_exe()?.display().to_string(), "serve".to_owned()]);
    let agent = setup.agent("mottos").tool(ToolDef::mcp("motto_server", server)).build()?;
    print(&setup.runtime.run(&agent, "What is today's motto?").await?);
    Ok(())
}
