//! Runs of many turns, beside the last release.

use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use conductor_ai_runtime::AgentClient;
use serde_json::{Value, json};

use crate::contestant::{Contestant, HOSTED, OURS, RELEASED, Running, Tools};
use crate::report::figure;
use crate::stage::{ANSWER, Stage, respond};

/// Prints a table of its own, since each row has other columns.
pub async fn compare(stage: &Stage) -> Result<()> {
    for who in [RELEASED, OURS, HOSTED] {
        enter(stage, who, 2000).await?.run(4, 1, 30).await?;
    }
    let rows = [stored_bytes(stage).await?, vec![thousand_turns(stage).await?]];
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

async fn stored_bytes(stage: &Stage) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for (who, work, target) in [
        (HOSTED, "30 turns of 20 KB, hosted: stored, and the conversation", Some(10.0)),
        (OURS, "The same with the server's model", None),
        (RELEASED, "The same with the last release", None),
    ] {
        let running = enter(stage, who, 20_000).await?;
        let since = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis();
        let result = AgentClient::new(stage.server.config())?
            .start_deployed(&running.agent, "turns=30")
            .await?
            .result()
            .await?;
        ensure!(result.text() == ANSWER, "{} got a wrong answer", running.agent);
        let bytes = [size_of_records(stage, since).await?, json!(result.messages()).to_string().len()];
        rows.push(row(work, bytes.map(|bytes| bytes as f64 / 1e6), "MB", target));
    }
    Ok(rows)
}

/// Those of all the executions that have begun `since` that millisecond, as the server's API gives them.
async fn size_of_records(stage: &Stage, since: u128) -> Result<usize> {
    let (url, mut bytes) = (stage.server.url(), 0);
    let search = stage.http.get(format!("{url}/workflow/search?size=1000&query=startTime%3E{since}"));
    let found: Value = search.send().await?.error_for_status()?.json().await?;
    for execution in found["results"].as_array().context("the search has no results")? {
        let id = execution["workflowId"].as_str().context("an execution has no id")?;
        bytes += stage.http.get(format!("{url}/workflow/{id}")).send().await?.bytes().await?.len();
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
