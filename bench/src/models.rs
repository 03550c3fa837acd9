//! What a model that takes its time costs, on the real server.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, Event};
use futures_util::StreamExt;
use serde_json::json;

use crate::contestant::{HOSTED, RELEASED};
use crate::report::{Row, Target};
use crate::stage::{ANSWER, Stage, respond};

const REPLIES: u32 = 50;
const BEFORE_FIRST_TOKEN: Duration = Duration::from_millis(200);
/// Each round waits so much longer, so that the token does not always meet the same timer of a worker or a handle.
const LATER: Duration = Duration::from_millis(4);
const BETWEEN_TOKENS: Duration = Duration::from_millis(200);
const SLOW_MODEL: Duration = Duration::from_secs(2);
const CROWD: usize = 200;

pub async fn compare(stage: &Stage) -> Result<Vec<Row>> {
    for who in [HOSTED, RELEASED] {
        stage.enter(who, 1).await?.run(16, 4, 1).await?;
    }
    let rows = vec![first_token(stage).await?, crowd(stage).await?];
    stage.model.respond_with("bench", respond);
    Ok(rows)
}

/// The worker is a process of its own, and this one has the model and the handle.
async fn first_token(stage: &Stage) -> Result<Row> {
    let written = Arc::new(Mutex::new(Instant::now()));
    let milliseconds =
        || written.lock().unwrap_or_else(PoisonError::into_inner).elapsed().as_secs_f64() * 1000.0;

    let client = AgentClient::new(stage.server.config())?;
    let workers = [(HOSTED, stage.enter(HOSTED, 1).await?), (RELEASED, stage.enter(RELEASED, 1).await?)];
    let mut row = Row::of_hosted("First token, ms after a direct call's", Target::AtMost(1.0, &[RELEASED]));
    for round in 0..REPLIES {
        let stamp = Arc::clone(&written);
        stage.model.respond_with("bench", move |_| {
            std::thread::sleep(BEFORE_FIRST_TOKEN + LATER * round);
            *stamp.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
            Reply::text(ANSWER).paced(BETWEEN_TOKENS)
        });
        for (who, worker) in &workers {
            let request = stage.http.post(format!("{}/v1/chat/completions", stage.model.url()));
            request.json(&json!({"model": "bench", "stream": true})).send().await?.chunk().await?;
            let direct = milliseconds();

            let handle = client.start_deployed(&worker.agent, "go").await?;
            let mut pieces =
                handle.events().filter(|event| std::future::ready(matches!(event, Event::Text { .. })));
            pieces.next().await.context("no text came")?;
            row.add(*who, milliseconds() - direct);
            ensure!(handle.result().await?.text() == ANSWER, "the answer is wrong");
        }
    }
    Ok(row)
}

async fn crowd(stage: &Stage) -> Result<Row> {
    stage.model.respond_with("bench", |request| {
        std::thread::sleep(SLOW_MODEL);
        respond(request)
    });
    let mut row = Row::of_hosted("200 runs of a 2 s model, runs/s", Target::AtLeast(1.0, &[RELEASED]));
    for who in [HOSTED, RELEASED].repeat(3) {
        let mut running = stage.enter(who, 1).await?;
        let began = Instant::now();
        running.run(CROWD, 1, 0).await?;
        row.add(who, CROWD as f64 / began.elapsed().as_secs_f64());
    }
    Ok(row)
}
