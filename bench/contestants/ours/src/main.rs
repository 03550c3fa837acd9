//! This SDK at its defaults, with a hosted model if it has the feature, and otherwise the server's.
//! `bench/src/contestant.rs` says how it is driven. It is also built on the last release.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use conductor_ai::{Agent, tool};
use conductor_ai_runtime::{AgentRuntime, Health};
use tokio::task::JoinSet;

static WAIT: LazyLock<Duration> = LazyLock::new(|| Duration::from_millis(number("BENCH_WAIT_MS")));
static RESULT_BYTES: LazyLock<usize> = LazyLock::new(|| number("BENCH_RESULT_BYTES") as usize);

fn number(variable: &str) -> u64 {
    std::env::var(variable).ok().and_then(|text| text.parse().ok()).unwrap_or_default()
}

/// Get the weather in a city.
#[tool]
async fn weather(city: &str) -> String {
    if !WAIT.is_zero() {
        tokio::time::sleep(*WAIT).await;
    }
    format!("{:.<width$}", format!("sunny in {city}"), width = *RESULT_BYTES)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::var("BENCH_AGENT")?;
    let tools = (0..number("BENCH_TOOLS")).map(|index| weather::tool().with_name(format!("{name}_{index}")));
    #[cfg(feature = "models")]
    let model = conductor_ai::Model::hosted("openai/bench");
    #[cfg(not(feature = "models"))]
    let model = conductor_ai::Model::server("openai/bench");
    let agent =
        Agent::builder(&name).model(model).max_turns(2000).tools(tools.collect::<Vec<_>>()).build()?;
    let runtime = AgentRuntime::from_env()?;
    let (server, served) = (runtime.clone(), agent.clone());
    let serving = tokio::spawn(async move { server.serve([&served], std::future::pending::<()>()).await });
    while runtime.health() != Health::Serving {
        if serving.is_finished() {
            return Ok(serving.await??);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    println!("ready");

    for order in std::io::stdin().lines() {
        let order: Vec<usize> = order?.split(' ').map(str::parse).collect::<Result<_, _>>()?;
        let [lanes, runs, turns] = order[..] else { return Err("an order is three numbers".into()) };
        let mut running = JoinSet::new();
        for _ in 0..lanes {
            let (runtime, agent) = (runtime.clone(), agent.clone());
            running.spawn(async move {
                for _ in 0..runs {
                    let began = Instant::now();
                    let result = runtime.run(&agent, format!("turns={turns}")).await;
                    let answer =
                        result.map_or_else(|error| error.to_string(), |result| result.text().to_owned());
                    println!("ran {} {answer}", began.elapsed().as_secs_f64());
                }
            });
        }
        running.join_all().await;
    }
    Ok(())
}
