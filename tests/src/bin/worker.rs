//! A worker process, for the tests that need one apart from their own. It serves the tool `work`
//! in the domain that is its argument, until its input closes, and prints the key of each call.
//! With a second argument, it serves an agent that is named after the domain and has that hosted model.

use std::time::Duration;

use conductor_ai::{Agent, Model, ToolContext, tool};
use conductor_ai_runtime::{AgentRuntime, Config};
use tokio::io::AsyncReadExt;

/// Double a number.
#[tool]
async fn work(n: u64, ctx: &ToolContext) -> u64 {
    println!("{}", ctx.idempotency_key());
    let milliseconds = std::env::var("WORK_MILLISECONDS").ok().and_then(|text| text.parse().ok());
    tokio::time::sleep(Duration::from_millis(milliseconds.unwrap_or(0))).await;
    n * 2
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let domain = std::env::args().nth(1).unwrap_or_default();
    let agent = match std::env::args().nth(2) {
        Some(model) => Agent::builder(&domain).model(Model::hosted(model)),
        // A call that dies with its server is made again only after this time.
        None => Agent::builder("worker_process")
            .model(Model::server("openai/unused"))
            .model_timeout(Duration::from_secs(30)),
    };
    let agent = agent.tool(work::tool()).build()?;
    let runtime = AgentRuntime::new(Config::from_env()?.domain(domain))?;
    Ok(runtime.serve([&agent], tokio::io::stdin().read_u8()).await?)
}
