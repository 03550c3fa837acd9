//! Runs of many turns, beside the last release.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use conductor_ai_runtime::AgentClient;
use serde_json::{Value, json};

use crate::contestant::{Contestant, HOSTED, OURS, RELEASED, Running, Tools};
use crate::report::figure;
use crate::stage::{ANSWER, Stage, respond};

const ROUNDS: usize = 3;

/// Prints a table of its own, since each row has other columns.
pub async fn compare(stage: &Stage) -> Result<()> {
    for who in [RELEASED, OURS, HOSTED] {
        enter(stage, who, 2000).await?.run(4, 1, 30).await?;
    }
    let rows = [hundred_turns(stage).await?, stored_bytes(stage).await?, vec![thousand_turns(stage).await?]];
    println!("| Work | Figures | Ratio | Target |\n|---|---|---|---|\n{}\n", rows.concat().join("\n"));
    Ok(())
}

async fn enter(stage: &Stage, who: Contestant, result_bytes: usize) -> Result<Running> {
    stage.enter_with(who, Tools { count: 1, result_bytes, ..Tools::default() }).await
}

fn row(work: &str, [own, other]: [f64; 2], unit: &str, at_most: Option<f64>) -> String {
    let ratio = own / other;
    let target =
        at_most.map(|most| format!("at most {most}: {}", if ratio <= most { "met" } else { "MISSED" }));
    format!(
        "| {work} | {} and {} {unit} | {ratio:.2} | {} |",
        figure(own),
        figure(other),
        target.unwrap_or_default()
    )
}

async fn hundred_turns(stage: &Stage) -> Result<Vec<String>> {
    let mut times = [HOSTED, OURS, RELEASED].map(|who| (who, Vec::new()));
    for round in 1..=ROUNDS {
        eprintln!("100 turns: round {round} of {ROUNDS}");
        for (who, times) in &mut times {
            times.extend(enter(stage, *who, 2000).await?.run(1, 1, 100).await?);
        }
    }
    let [hosted, ours, released] = times.map(|(_, mut times)| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    Ok(vec![
        row("100 turns of 2 KB: hosted, and the last release", [hosted, released], "s", Some(1.0)),
        row("The same with the server's model", [ours, released], "s", None),
    ])
}

async fn stored_bytes(stage: &Stage) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for (who, work, target) in [
        (HOSTED, "30 turns of 20 KB, hosted: stored, and the conversation", Some(10.0)),
        (OURS, "The same with the server's model", None),
        (RELEASED, "The same with the last release", None),
    ] {
        let running = enter(stage, who, 20_000).await?;
        let result = AgentClient::new(stage.server.config())?
            .start_deployed(&running.agent, "turns=30")
            .await?
            .result()
            .await?;
        ensure!(result.text() == ANSWER, "{} got a wrong answer", running.agent);
        let bytes = [
            size_of_records(stage, result.execution_id()).await?,
            json!(result.messages()).to_string().len(),
        ];
        rows.push(row(work, bytes.map(|bytes| bytes as f64 / 1e6), "MB", target));
    }
    Ok(rows)
}

/// Those of a run and of all the executions below it, as the server's API gives them: without the payloads that it has moved.
async fn size_of_records(stage: &Stage, run: &str) -> Result<usize> {
    let (mut bytes, mut ids) = (0, vec![run.to_owned()]);
    while let Some(id) = ids.pop() {
        let record =
            stage.http.get(format!("{}/workflow/{id}", stage.server.url())).send().await?.bytes().await?;
        bytes += record.len();
        let record: Value = serde_json::from_slice(&record)?;
        let tasks = record["tasks"].as_array().context("a record has no tasks")?;
        ids.extend(tasks.iter().filter_map(|task| Some(task["subWorkflowId"].as_str()?.to_owned())));
    }
    Ok(bytes)
}

async fn thousand_turns(stage: &Stage) -> Result<String> {
    eprintln!("1,000 turns");
    let asked_at = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&asked_at);
    stage.model.respond_with("bench", move |request| {
        log.lock().into_iter().for_each(|mut log| log.push(Instant::now()));
        respond(request)
    });
    enter(stage, HOSTED, 200).await?.run(1, 1, 1000).await?;
    stage.model.respond_with("bench", respond);
    let asked_at = asked_at
        .lock()
        .ok()
        .filter(|log| log.len() == 1001)
        .context("the model was not asked 1,001 times")?;
    let hundreds: Vec<f64> =
        (0..10).map(|index| (asked_at[100 * index + 100] - asked_at[100 * index]).as_secs_f64()).collect();
    eprintln!("each hundred, in seconds: {hundreds:.1?}");
    Ok(row(
        "1,000 turns of 200 bytes, hosted: the last hundred, and the first",
        [hundreds[9], hundreds[0]],
        "s",
        Some(1.5),
    ))
}
