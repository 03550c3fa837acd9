//! Deploys the agent and serves its tools until Ctrl-C.

use std::env;

use anyhow::{Context, Result};
use conductor_ai_runtime::AgentRuntime;
use support::{agent, orders::Orders};

#[tokio::main]
async fn main() -> Result<()> {
    let model = env::var("CONDUCTOR_AGENT_LLM_MODEL").context("set CONDUCTOR_AGENT_LLM_MODEL")?;
    let orders = Orders::open(env::var("SUPPORT_DB").unwrap_or("support.db".into()))?;
    let agent = agent::build(&model, orders)?;
    Ok(AgentRuntime::from_env()?.serve([&agent], tokio::signal::ctrl_c()).await?)
}
