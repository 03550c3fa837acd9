//! The embedded engine, beside LangGraph, Restate and its floor. No Conductor server runs meanwhile.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use conductor_ai::Agent;
use conductor_ai_runtime::dev::ScriptedModel;
use conductor_ai_runtime::{AgentClient, Config, RunQuery};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::contestant::{Contestant, EMBEDDED, LANGGRAPH, RESTATE, Running, Tools};
use crate::report::figure;
use crate::stage::respond;

const FOLDER: &str = "target/embedded";
const ROUNDS: usize = 5;
const LANES: usize = 16;
const TURNS: usize = 100;
const RESULT_BYTES: usize = 2000;
const IDLE: Duration = Duration::from_secs(10);

/// The samples of each measure, for ours, LangGraph, Restate and the floor.
type Samples = [Vec<f64>; 4];

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied().unwrap_or(f64::NAN)
}

/// In a folder that is empty.
fn fresh_file() -> Result<PathBuf> {
    drop(std::fs::remove_dir_all(FOLDER));
    std::fs::create_dir_all(FOLDER)?;
    Ok(Path::new(FOLDER).join(format!("{}.db", std::time::UNIX_EPOCH.elapsed()?.as_nanos())))
}

/// Each has a model of its own, since a model keeps all that it is sent.
fn model() -> Result<ScriptedModel> {
    let model = ScriptedModel::start()?;
    model.respond_with("bench", respond);
    Ok(model)
}

async fn enter(who: Contestant, model: &ScriptedModel, result_bytes: usize) -> Result<(Running, PathBuf)> {
    let (file, tools) = (fresh_file()?, Tools { count: 1, result_bytes, ..Tools::default() });
    Ok((who.start(&format!("sqlite:{}", file.display()), model.url(), tools).await?, file))
}

/// Of its pages that are in use.
fn stored_bytes(file: &Path) -> Result<f64> {
    let sql = "SELECT 1.0 * page_size * (page_count - freelist_count) FROM pragma_page_size, pragma_page_count, pragma_freelist_count";
    Ok(rusqlite::Connection::open(file)?.query_row(sql, [], |row| row.get(0))?)
}

/// Prints a table of its own, since it has other columns.
pub async fn compare() -> Result<()> {
    let [mut alone, mut together, mut cpu, mut long, mut stored, mut memory]: [Samples; 6] =
        Default::default();
    for round in 1..=ROUNDS {
        eprintln!("embedded: round {round} of {ROUNDS}");
        for (index, who) in [EMBEDDED, LANGGRAPH, RESTATE].into_iter().enumerate() {
            let short = model()?;
            let (mut running, _) = enter(who, &short, 0).await?;
            running.run(4, 5, 1).await?;
            alone[index].extend(running.run(1, 20, 1).await?.iter().map(|seconds| seconds * 1000.0));
            let (began, before) = (Instant::now(), running.cpu_seconds()?);
            let runs = running.run(LANES, 20, 1).await?.len() as f64;
            together[index].push(runs / began.elapsed().as_secs_f64());
            cpu[index].push((running.cpu_seconds()? - before) * 1000.0 / runs);
            drop(running);

            let model = model()?;
            let (mut running, file) = enter(who, &model, RESULT_BYTES).await?;
            running.run(1, 1, 1).await?;
            // Restate has files of another kind.
            let before = file.exists().then(|| stored_bytes(&file)).transpose()?;
            long[index].extend(running.run(1, 1, TURNS).await?);
            let conversation =
                model.requests("bench").pop().map(|last| json!(last.messages).to_string().len());
            if let Some((before, conversation)) = before.zip(conversation) {
                stored[index].push((stored_bytes(&file)? - before) / conversation as f64);
            }
            memory[index].push(running.peak_mib()?.max(running.resident_mib()?));
        }
        alone[3].extend(floor(1, 0, 20).await?.iter().map(|seconds| seconds * 1000.0));
        long[3].extend(floor(TURNS, RESULT_BYTES, 1).await?);
    }
    println!(
        "| Measure | Embedded | LangGraph | Ratio | Restate | Ratio | Floor |\n|---|---|---|---|---|---|---|"
    );
    for (title, samples) in [
        ("One-tool run, ms", alone),
        ("16 runs at once, runs/s", together),
        ("CPU for each of those, ms", cpu),
        ("100 turns of 2 KB, ms", long.map(|all| all.iter().map(|seconds| seconds * 1000.0).collect())),
        ("What they store, as a multiple of the conversation", stored),
        ("Peak memory for them, MiB", memory),
    ] {
        let [ours, langgraph, restate, floor] = samples.each_ref().map(|samples| median(samples));
        let shown = |value: f64| if value.is_nan() { String::new() } else { figure(value) };
        let ratio = |peer: f64| if peer.is_nan() { String::new() } else { format!("{:.2}", ours / peer) };
        let cells =
            [shown(ours), shown(langgraph), ratio(langgraph), shown(restate), ratio(restate), shown(floor)];
        println!("| {title} | {} |", cells.join(" | "));
    }
    println!("\nIdle while it serves: {:.2}% of a core\n", idle().await? * 100.0);
    crowded().await
}

/// The seconds that the requests and the syncs of each run take by themselves.
async fn floor(turns: usize, result_bytes: usize, runs: usize) -> Result<Vec<f64>> {
    let (model, http) = (model()?, reqwest::Client::builder().no_proxy().build()?);
    let file = rusqlite::Connection::open(fresh_file()?)?;
    file.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE steps (text)")?;
    let result = format!("{:.<result_bytes$}", "sunny in Paris");
    let mut times = Vec::new();
    for _ in 0..runs {
        let began = Instant::now();
        let mut request = json!({
            "model": "bench", "stream": true, "messages": [{"role": "user", "content": format!("turns={turns}")}],
            "tools": [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}],
        });
        // Each request follows the sync of a prompt or a result, and each reply has a sync of its own.
        for turn in 0..=turns {
            file.execute("INSERT INTO steps VALUES (?)", [&result])?;
            let sent =
                http.post(format!("{}/v1/chat/completions", model.url())).json(&request).send().await?;
            sent.error_for_status()?.bytes().await?;
            file.execute("INSERT INTO steps VALUES ('a reply')", [])?;
            let call = json!({"id": format!("c{turn}"), "type": "function", "function": {"name": "weather", "arguments": "{}"}});
            let said = [
                json!({"role": "assistant", "tool_calls": [call]}),
                json!({"role": "tool", "tool_call_id": call["id"], "content": result}),
            ];
            if let Value::Array(messages) = &mut request["messages"] {
                messages.extend(said);
            }
        }
        times.push(began.elapsed().as_secs_f64());
    }
    Ok(times)
}

async fn idle() -> Result<f64> {
    let model = model()?;
    let (running, _) = enter(EMBEDDED, &model, 0).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let before = running.exact_cpu_seconds()?;
    tokio::time::sleep(IDLE).await;
    Ok((running.exact_cpu_seconds()? - before) / IDLE.as_secs_f64())
}

/// A start and a page of a listing, in turns on two files.
async fn crowded() -> Result<()> {
    // Its hook keeps the client from serving it.
    let agent = Agent::builder("crowd").model("ollama/bench").on_agent_end(async |_, _| Ok(None)).build()?;
    let (first, mut clients) = (fresh_file()?, Vec::new());
    for (file, runs) in [(first.with_extension("small"), 1000), (first, 100_000)] {
        let client = AgentClient::new(Config::embedded(file))?;
        client.deploy(&agent).await?;
        stream::iter(0..runs)
            .map(Ok)
            .try_for_each_concurrent(500, async |_| client.start_deployed("crowd", "go").await.map(drop))
            .await?;
        clients.push(client);
    }
    let [mut starts, mut pages]: [[Vec<f64>; 2]; 2] = Default::default();
    for (index, client) in clients.iter().enumerate().cycle().take(600) {
        let began = Instant::now();
        client.start_deployed("crowd", "go").await?;
        let started = Instant::now();
        client.runs(RunQuery::agent("crowd")).take(100).try_collect::<Vec<_>>().await?;
        pages[index].push(started.elapsed().as_secs_f64() * 1e6);
        starts[index].push((started - began).as_secs_f64() * 1e6);
    }
    println!("| Measure | 1,000 runs in the file | 100,000 | Ratio |\n|---|---|---|---|");
    for (title, samples) in [("A start, µs", starts), ("A page of 100 runs, µs", pages)] {
        let [few, many] = samples.each_ref().map(|samples| median(samples));
        println!("| {title} | {} | {} | {:.2} |", figure(few), figure(many), many / few);
    }
    Ok(())
}
