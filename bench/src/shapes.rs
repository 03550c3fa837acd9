//! Each shape of run beside the last release, on the real server.

use std::time::Duration;

use anyhow::Result;
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use serde_json::json;

use crate::contestant::{Contestant, HOSTED, OURS, RELEASED, RELEASED_SERVER, Tools};
use crate::report::figure;
use crate::stage::{Stage, respond};

const ROUNDS: usize = 5;
const PAUSE: Duration = Duration::from_millis(40);

struct Work {
    title: &'static str,
    contestants: [Contestant; 2],
    shape: &'static str,
    model: fn(&ModelRequest) -> Reply,
    turns: usize,
    /// In each round.
    runs: usize,
    /// As a multiple of the release's time.
    at_most: f64,
}

const ONE_TOOL: Work = Work {
    title: "One-tool run",
    contestants: [HOSTED, RELEASED],
    shape: "",
    model: respond,
    turns: 1,
    runs: 6,
    at_most: 0.5,
};
const ALL: [Work; 6] = [
    ONE_TOOL,
    Work { title: "A turn of four calls", model: four_calls, ..ONE_TOOL },
    Work { title: "100 turns of 2 KB", turns: 100, runs: 1, ..ONE_TOOL },
    Work { title: "A turn with both tool hooks and an approval", shape: "guarded", at_most: 1.0, ..ONE_TOOL },
    Work { title: "A team of three, with a call each", shape: "team", runs: 3, at_most: 1.0, ..ONE_TOOL },
    Work {
        title: "One-tool run with the server's model",
        contestants: [OURS, RELEASED_SERVER],
        at_most: 1.0,
        ..ONE_TOOL
    },
];

fn four_calls(request: &ModelRequest) -> Reply {
    let more = if request.tool_results().is_empty() { 3 } else { 0 };
    (0..more)
        .fold(respond(request), |reply, _| reply.and_call(&request.tools[0].name, json!({"city": "Paris"})))
}

pub async fn compare(stage: &Stage) -> Result<()> {
    for who in [RELEASED, HOSTED] {
        stage.enter(who, 1).await?.run(16, 8, 1).await?;
    }
    println!("| Work, ms | conductor-ai | Last release | Ratio | Target |\n|---|---|---|---|---|");
    for work in ALL {
        let [ours, released] = measure(stage, &work).await?;
        let verdict = if ours / released <= work.at_most { "met" } else { "**not met**" };
        let figures = format!("{} | {} | {:.2}", figure(ours), figure(released), ours / released);
        println!("| {} | {figures} | at most {}: {verdict} |", work.title, work.at_most);
    }
    println!();
    stage.model.respond_with("bench", respond);
    Ok(())
}

/// The median of each contestant.
async fn measure(stage: &Stage, work: &Work) -> Result<[f64; 2]> {
    stage.model.respond_with("bench", work.model);
    let tools = Tools {
        count: 1,
        result_bytes: if work.turns > 1 { 2000 } else { 0 },
        shape: work.shape,
        ..Tools::default()
    };
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..ROUNDS {
        for (who, times) in work.contestants.into_iter().zip(&mut times) {
            let mut running = stage.enter_with(who, tools).await?;
            running.run(1, 1, 1).await?;
            for run in 0..work.runs {
                // Unevenly, so that no timer of the server stays in step.
                tokio::time::sleep(PAUSE.mul_f64(1.0 + (run * ROUNDS + round) as f64 / 8.0)).await;
                times.extend(running.run(1, 1, work.turns).await?);
            }
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2] * 1000.0
    }))
}
