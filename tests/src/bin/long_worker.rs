//! A worker process for long runs. It serves the agent `researcher` of each kind of model, until its input closes.

use conductor_ai::{Agent, Model};
use conductor_ai_runtime::AgentRuntime;
use conductor_ai_tests::long::researcher;
use tokio::io::AsyncReadExt;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let hosted = researcher(Agent::builder("hosted").model(Model::hosted("openai/gpt-4o-hosted"))).build()?;
    let server = researcher(Agent::builder("server").model(Model::server("openai/gpt-4o-server"))).build()?;
    Ok(AgentRuntime::from_env()?.serve([&hosted, &server], tokio::io::stdin().read_u8()).await?)
}
