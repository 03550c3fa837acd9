//! The official Rust SDK. `bench/src/contestant.rs` says how it is driven.

use std::sync::Arc;
use std::time::{Duration, Instant};

use conductor::agents::{AgentDef, AgentRuntime, ToolDef};
use conductor::configuration::Configuration;
use serde_json::{Value, json};
use tokio::task::JoinSet;

fn weather(name: String, wait: Duration) -> ToolDef {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    ToolDef::function(name, "Get the weather in a city.", schema, move |arguments: Value| async move {
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        Ok(json!({"result": format!("sunny in {}", arguments["city"].as_str().unwrap_or_default())}))
    })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (name, wait) =
        (std::env::var("BENCH_AGENT")?, Duration::from_millis(std::env::var("BENCH_WAIT_MS")?.parse()?));
    let tools = (0..std::env::var("BENCH_TOOLS")?.parse()?)
        .map(|index: u32| weather(format!("{name}_{index}"), wait));
    let agent = tools.fold(AgentDef::new(&name)?.with_model("openai/bench"), AgentDef::with_tool);
    let mut runtime = AgentRuntime::new(Configuration::from_env())?;
    runtime.deploy(&agent).await?;
    runtime.serve(&agent).await?;
    println!("ready");

    let shared = Arc::new((runtime, agent));
    for order in std::io::stdin().lines() {
        let order: Vec<usize> = order?.split(' ').map(str::parse).collect::<Result<_, _>>()?;
        let [lanes, runs, turns] = order[..] else { return Err("an order is three numbers".into()) };
        let mut running = JoinSet::new();
        for _ in 0..lanes {
            let shared = Arc::clone(&shared);
            running.spawn(async move {
                for _ in 0..runs {
                    let began = Instant::now();
                    let result = shared.0.run(&shared.1, json!(format!("turns={turns}"))).await;
                    let answer =
                        result.map_or_else(|error| error.to_string(), |result| result.output.to_string());
                    println!("ran {} {answer}", began.elapsed().as_secs_f64());
                }
            });
        }
        running.join_all().await;
    }
    Ok(())
}
