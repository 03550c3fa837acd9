//! A worker process for the sandbox's tests, which they may kill, or start as another user. It serves an agent with
//! the tool `python` until its input closes. Its arguments are the agent's name and domain, the model and bubblewrap.

use conductor_ai::{Agent, Sandbox, ToolDef};
use conductor_ai_runtime::{AgentRuntime, Config};
use tokio::io::AsyncReadExt;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, model, bubblewrap] = arguments.as_slice() else { anyhow::bail!("it takes three arguments") };
    let sandbox = Sandbox::python()
        .bubblewrap(bubblewrap)
        .process_limit(16)
        .time_limit(std::time::Duration::from_secs(600));
    let agent =
        Agent::builder(name).model(model).tool(ToolDef::code("python", "Run Python.", sandbox)).build()?;
    let runtime = AgentRuntime::new(Config::from_env()?.domain(name))?;
    Ok(runtime.serve([&agent], tokio::io::stdin().read_u8()).await?)
}
