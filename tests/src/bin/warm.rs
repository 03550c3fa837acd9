//! Tests one agent on the shared server that has its argument as a secret, and prints where that is.

use std::time::Duration;

use conductor_ai::{ToolContext, tool};
use conductor_ai_runtime::dev::{AgentTest, DevServer, Reply};
use serde_json::json;

/// Read the mark in capitals, since a result that held it would be masked.
#[tool(credentials = ["MARK"])]
fn read_mark(ctx: &ToolContext) -> anyhow::Result<String> {
    Ok(ctx.credential("MARK")?.expose().to_uppercase())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mark = std::env::args().nth(1).unwrap_or_default();
    let server = DevServer::builder().secret("MARK", &mark).start_shared(Duration::from_secs(120)).await?;
    println!("{} {}", server.url(), server.directory().display());

    let (test, answer) = (AgentTest::on(server)?, std::process::id().to_string());
    let agent = test
        .agent("reader", [Reply::call("read_mark", json!({})), Reply::text(&answer)])
        .tool(read_mark::tool());
    let result = test.runtime().run(&agent.build()?, "Read it.").await?;
    anyhow::ensure!(
        result.text() == answer
            && json!(test.requests("reader")[1].tool_results()) == json!([{"value": mark.to_uppercase()}])
    );
    Ok(())
}
