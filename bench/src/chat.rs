//! A long conversation, and many runs with large results, on both engines.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use conductor_ai::{Agent, Compaction, Model, ToolDef};
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use conductor_ai_runtime::{AgentRuntime, Config, RunInput};
use futures_util::future::try_join_all;
use serde_json::json;

use crate::report::figure;
use crate::stage::Stage;

/// Memory is measured in a process of its own, to which this variable gives the engine's and the model's URL.
pub const ORDER: &str = "BENCH_LARGE_RESULTS";
const RESULT_BYTES: usize = 32 << 20;
const RUNS: usize = 50;
/// A time is the median of as many messages, which take in whole cycles of the compaction.
const WINDOW: usize = 50;

fn respond(request: &ModelRequest) -> Reply {
    match request.tools.first() {
        Some(tool) if request.tool_results().is_empty() => Reply::call(&tool.name, json!({})),
        _ => Reply::text("word ".repeat(800)).usage(request.body.to_string().len() as u32 / 4, 1000),
    }
}

fn model(url: &str) -> Model {
    Model::hosted("openai/chat").base_url(url).api_key("dummy")
}

pub async fn measure(stage: &Stage) -> Result<()> {
    stage.model.respond_with("chat", respond);
    let folder = tempfile::tempdir_in("target")?;
    let file = format!("sqlite:{}", folder.path().join("chat.db").display());
    println!(
        "| Engine | Message 100 | Message 1,000 | Ratio | {RUNS} results of 32 MiB |\n|---|---|---|---|---|"
    );
    for (engine, url) in [("Embedded", file), ("Conductor", stage.server.url())] {
        let [early, late] = messages(&url, stage.model.url()).await?;
        let mut holder = tokio::process::Command::new(std::env::current_exe()?);
        let output = holder.env(ORDER, format!("{url} {}", stage.model.url())).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let held = String::from_utf8(output.stdout)?;
        println!(
            "| {engine} | {} ms | {} ms | {:.2} | {} |",
            figure(early),
            figure(late),
            late / early,
            held.trim()
        );
    }
    Ok(())
}

/// The milliseconds that `start` takes around those two messages. The two conversations take turns, so the server is as
/// warm and as full for both.
async fn messages(url: &str, model_url: &str) -> Result<[f64; 2]> {
    let runtime = AgentRuntime::new(Config::new(url))?;
    let compaction = Compaction::above_tokens(50_000);
    let agent = Agent::builder("chat").model(model(model_url)).compaction(compaction).build()?;
    let send = async |conversation: &str| {
        let (input, began) = (RunInput::new("ask? ".repeat(800)).conversation(conversation), Instant::now());
        let handle = runtime.start(&agent, input).await?;
        let time = began.elapsed().as_secs_f64() * 1000.0;
        handle.result().await.map(|_| time)
    };
    let (conversations, mut times) = ([("short", 100), ("long", 1000)], [Vec::new(), Vec::new()]);
    for (conversation, length) in conversations {
        for _ in 0..length - WINDOW / 2 {
            send(conversation).await?;
        }
    }
    for _ in 0..WINDOW {
        for ((conversation, _), times) in conversations.iter().zip(&mut times) {
            times.push(send(conversation).await?);
        }
    }
    runtime.shutdown().await;
    Ok(times.map(|times| crate::embedded::median(&times)))
}

/// Prints the most memory that it has taken. Each result is made anew, and a hook reads all of it.
pub async fn hold_results(order: &str) -> Result<()> {
    let (url, model_url) = order.rsplit_once(' ').context("the order has no two URLs")?;
    let runtime = AgentRuntime::new(Config::new(url))?;
    let log = ToolDef::from_fn("log", "Give the log.", async |(): (), _| {
        Ok("a line of a log.".repeat(RESULT_BYTES / 16))
    });
    let agent = Agent::builder("holder").model(model(model_url)).tool(log).on_tool_end(async |done, _| {
        assert!(matches!(done.result, conductor_ai::ToolResult::Value(text) if text.as_str().map(str::len) == Some(RESULT_BYTES)));
        Ok(None)
    });
    let (agent, began) = (agent.build()?, Instant::now());
    try_join_all((0..RUNS).map(|_| runtime.run(&agent, "go"))).await?;
    let peak = procfs::process::Process::myself()?.status()?.vmhwm.context("the kernel gives no peak")?;
    println!("{} MiB, in {} s", peak / 1024, figure(began.elapsed().as_secs_f64()));
    Ok(())
}
