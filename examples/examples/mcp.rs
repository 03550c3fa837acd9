//! The tools of an MCP server on stdio. The server is this program, started with `serve`.

use conductor_ai::{Mcp, ToolDef};
use conductor_ai_examples::{Setup, calls_then_report, print};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde_json::json;

#[derive(Clone)]
struct Motto(&'static str);

#[tool_router]
impl Motto {
    #[tool(description = "Give the motto of the day.")]
    fn motto(&self) -> String {
        self.0.to_owned()
    }
}

#[tool_handler]
impl ServerHandler for Motto {}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    if std::env::args().any(|argument| argument == "serve") {
        Motto("Measure twice.").serve(rmcp::transport::stdio()).await?.waiting().await?;
        return Ok(());
    }
    let setup = Setup::start(calls_then_report([("motto", json!({}))])).await?;

    let server = Mcp::stdio([std::env::current_exe()?.display().to_string(), "serve".to_owned()]);
    let agent = setup.agent("mottos").tool(ToolDef::mcp("motto_server", server)).build()?;
    print(&setup.runtime.run(&agent, "What is today's motto?").await?);
    Ok(())
}
