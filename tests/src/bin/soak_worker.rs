//! A worker process that serves the soak's agents, until its input closes. It prints the key of each call.

use conductor_ai_runtime::AgentRuntime;
use tokio::io::AsyncReadExt;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_max_level(tracing::Level::ERROR).with_writer(std::io::stderr).init();
    Ok(AgentRuntime::from_env()?
        .serve(&conductor_ai_tests::soak::agents(), tokio::io::stdin().read_u8())
        .await?)
}
