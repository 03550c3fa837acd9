//! This SDK at its defaults, with a hosted model if it has the feature and a key, and otherwise the server's.
//! `bench/src/contestant.rs` says how it is driven. It is also built on the last release.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use conductor_ai::{Agent, Model, Strategy, ToolDef, tool};
use conductor_ai_runtime::{AgentRuntime, Health, RunResult};
use tokio::task::JoinSet;

static WAIT: LazyLock<Duration> = LazyLock::new(|| Duration::from_millis(number("BENCH_WAIT_MS")));
static RESULT_BYTES: LazyLock<usize> = LazyLock::new(|| number("BENCH_RESULT_BYTES") as usize);
static SHAPE: LazyLock<String> = LazyLock::new(|| std::env::var("BENCH_SHAPE").unwrap_or_default());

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

fn model() -> Model {
    #[cfg(feature = "models")]
    if std::env::var("OPENAI_API_KEY").is_ok() {
        return Model::hosted("openai/bench");
    }
    Model::server("openai/bench")
}

fn agent(name: &str) -> Result<Agent, conductor_ai::BuildError> {
    let tool = |index| weather::tool().with_name(format!("{name}_{index}"));
    let tools = || (0..number("BENCH_TOOLS")).map(tool).collect::<Vec<_>>();
    let plain = |name: &str| Agent::builder(name).model(model()).max_turns(2000);
    match SHAPE.as_str() {
        "guarded" => plain(name)
            .tools(tools().into_iter().map(ToolDef::with_approval_required).collect::<Vec<_>>())
            .on_tool_start(async |_, _| Ok(None))
            .on_tool_end(async |_, _| Ok(None)),
        "team" => {
            let members = (0..3).map(|index| plain(&format!("{name}_member{index}")).tools(tools()).build());
            Agent::builder(name)
                .agents(members.collect::<Result<Vec<_>, _>>()?, Strategy::sequential())
        }
        _ => plain(name).tools(tools()),
    }
    .build()
}

async fn run(
    runtime: &AgentRuntime,
    agent: &Agent,
    prompt: String,
) -> conductor_ai_runtime::Result<RunResult> {
    if *SHAPE != "guarded" {
        return runtime.run(agent, prompt).await;
    }
    let handle = runtime.start(agent, prompt).await?;
    while let Some(wait) = handle.next_wait().await? {
        wait.approve("").await?;
    }
    handle.result().await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::var("BENCH_AGENT")?;
    let agent = agent(&name)?;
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
                    let result = run(&runtime, &agent, format!("turns={turns}")).await;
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
