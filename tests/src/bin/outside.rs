//! The program of a new crate, which `.ci/install` builds outside the checkout.

use conductor_ai::{Agent, tool};
use conductor_ai_runtime::AgentRuntime;
use conductor_ai_runtime::dev::{DevServer, Reply, ScriptedModel};
use serde_json::json;

/// Double a number.
#[tool]
fn double(n: u32) -> u32 {
    n * 2
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = ScriptedModel::start()?;
    model.respond_with("doubler", |request| match request.tool_results().first() {
        None => Reply::call("double", json!({"n": 21})),
        Some(result) => Reply::text(format!("I got {result:?}")),
    });
    let server = DevServer::builder().model(&model).start().await?;
    let agent = Agent::builder("doubler").model("openai/doubler").tool(double::tool()).build()?;
    let runtime = AgentRuntime::new(server.config())?;
    let result = runtime.run(&agent, "Twice 21?").await?;
    println!("{}", result.text());
    assert_eq!(result.text(), "I got Value(Number(42))");
    Ok(())
}
