//! A worker process, for the tests that need one apart from their own. In the domain that is its argument, it serves
//! an agent of that name with the tool `work`, until its input closes. It prints the key of each call.
//!
//! A second argument names a hosted model. With `WORK_PROMPT` it serves nothing, but starts one run.

use std::time::Duration;

use conductor_ai::{Agent, Model, ToolContext, tool};
use conductor_ai_runtime::{AgentRuntime, Config};
use tokio::io::AsyncReadExt;

fn milliseconds_in(variable: &str) -> Option<Duration> {
    std::env::var(variable).ok()?.parse().ok().map(Duration::from_millis)
}

/// Double a number.
#[tool]
async fn work(n: u64, ctx: &ToolContext) -> u64 {
    println!("{}", ctx.idempotency_key());
    tokio::time::sleep(milliseconds_in("WORK_MILLISECONDS").unwrap_or_default()).await;
    n * 2
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let domain = std::env::args().nth(1).unwrap_or_default();
    let model =
        std::env::args().nth(2).map_or_else(|| Model::server(format!("openai/{domain}")), Model::hosted);
    let agent = Agent::builder(&domain).model(model).tool(work::tool()).build()?;
    let config = Config::from_env()?.domain(domain);
    let config = milliseconds_in("LEASE_MILLISECONDS").into_iter().fold(config, Config::lease);
    let (runtime, mut input) = (AgentRuntime::new(config)?, tokio::io::stdin());
    if let Ok(prompt) = std::env::var("WORK_PROMPT") {
        runtime.start(&agent, prompt).await?;
        return Ok(input.read_u8().await.map(drop)?);
    }
    Ok(runtime.serve([&agent], input.read_u8()).await?)
}
