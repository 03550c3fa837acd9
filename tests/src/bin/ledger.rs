//! A process on the engine that `CONDUCTOR_SERVER_URL` names. Its argument says what it does with the agent `ledger`:
//! `serve` it until its input closes, `run` it once, or `fill` the database with runs until a start fails.

use conductor_ai_runtime::{AgentRuntime, RunInput};
use conductor_ai_tests::ledger;
use tokio::io::AsyncReadExt;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (runtime, agent) = (AgentRuntime::from_env()?, ledger::agent());
    match std::env::args().nth(1).as_deref() {
        Some("serve") => runtime.serve([&agent], tokio::io::stdin().read_u8()).await?,
        Some("run") => {
            println!("{}", runtime.run(&agent, RunInput::new("1").idempotency_key("only")).await?.text())
        }
        _ => {
            runtime.deploy(&agent).await?;
            for n in 0.. {
                let handle = runtime.client().start_deployed(ledger::NAME, format!("{n:<20000}")).await?;
                println!("{} {n}", handle.execution_id());
            }
        }
    }
    Ok(())
}
