//! The program of a new crate, which `.ci/install` builds outside the checkout.

use conductor_ai::{Agent, tool};
use conductor_ai_runtime::dev::{DevServer, Reply, ScriptedModel};
use conductor_ai_runtime::{AgentRuntime, Config};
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
    let agent =
        Agent::builder("doubler").model(model.hosted("openai/doubler")).tool(double::tool()).build()?;
    let folder = std::env::temp_dir().join(format!("outside-{}", std::process::id()));
    std::fs::create_dir(&folder)?;
    for config in [server.config(), Config::embedded(folder.join("agents.db"))] {
        let result = AgentRuntime::new(config)?.run(&agent, "Twice 21?").await?;
        println!("{}", result.text());
        assert_eq!(result.text(), "I got Value(Number(42))");
    }
    std::fs::remove_dir_all(folder)?;
    Ok(())
}
