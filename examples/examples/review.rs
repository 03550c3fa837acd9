//! A flow that has 200 texts reviewed, eight at a time, asks a person, sleeps and publishes.
//!
//! With `CONDUCTOR_SERVER_URL=sqlite:review.db`, kill it at any moment and start it again: it goes on where it was.

use std::time::Duration;

use conductor_ai::{Agent, Flow, FlowError};
use conductor_ai_examples::Setup;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Event, RunInput};
use futures_util::StreamExt;
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

/// It could as well be a day.
const COOLING_OFF: Duration = Duration::from_secs(2);

async fn review(flow: Flow, texts: Vec<String>) -> Result<usize, FlowError> {
    let notes = flow.map(texts, 8, async |flow, text| flow.agent("reviewer", text).await).await?;
    if !flow.ask::<bool>(&format!("Publish {} notes?", notes.len())).await? {
        return Ok(0);
    }
    flow.sleep(COOLING_OFF).await?;
    flow.step("publish", async |ctx| {
        // A real publisher would be sent this key, and take a repeated request only once.
        println!("Publishing under the key {}", ctx.idempotency_key());
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(notes.len())
    })
    .await
}

async fn agrees(question: &impl std::fmt::Display) -> std::io::Result<bool> {
    println!("{question} [y/n]");
    let mut lines = BufReader::new(stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        if let answer @ ("y" | "n") = &*line.trim().to_lowercase() {
            return Ok(answer == "y");
        }
    }
    Ok(false)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::start(|request| Reply::text(format!("{} It reads well.", request.prompt()))).await?;
    let reviewer = setup.agent("reviewer").instructions("Review the text in one sentence.").build()?;
    let agent = Agent::builder("review").uses([&reviewer]).flow(review).build()?;

    let texts: Vec<String> = (1..=200).map(|number| format!("This is text {number}.")).collect();
    // A start with the same key finds the run, and takes it over.
    let batch = std::env::var("BATCH").unwrap_or_else(|_| "first".to_owned());
    let run = setup.runtime.start(&agent, RunInput::json(texts).idempotency_key(batch)).await?;
    let mut events = run.events();
    while let Some(event) = events.next().await {
        match event {
            Event::Waiting(wait) => {
                if let conductor_ai_runtime::WaitKind::Question { question, .. } = wait.kind() {
                    wait.respond(agrees(question).await?).await?;
                }
            }
            Event::Sleeping { duration, .. } => println!("Sleeping for {duration:?}"),
            _ => {}
        }
    }
    println!("Published {} notes", run.result().await?.json::<usize>()?);
    Ok(())
}

#[cfg(test)]
#[path = "../tests/review/mod.rs"]
mod tests;
