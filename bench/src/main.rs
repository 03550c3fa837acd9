//! Measures this SDK beside the official ones. `bench/run` builds and starts it.

mod build_time;
mod chat;
mod contestant;
mod embedded;
mod fake;
mod features;
mod flows;
mod long;
mod macros;
mod models;
mod report;
mod runs;
mod shapes;
mod stage;
mod worker;

use anyhow::{Result, anyhow, bail};

use crate::stage::Stage;

const PARTS: [&str; 13] = [
    "runs", "shapes", "models", "tasks", "idle", "long", "scale", "chat", "flows", "embedded", "features",
    "macros", "build",
];

async fn measure(chosen: &[String], rows: &mut Vec<report::Row>) -> Result<()> {
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    if PARTS[..9].iter().any(|part| wants(part)) {
        let stage = Stage::start().await?;
        if wants("runs") {
            rows.extend(runs::compare(&stage).await?);
        }
        if wants("shapes") {
            shapes::compare(&stage).await?;
        }
        if wants("models") {
            rows.extend(models::compare(&stage).await?);
        }
        if wants("tasks") {
            rows.extend(worker::busy(&stage).await?);
        }
        if wants("idle") {
            rows.extend(worker::idle(&stage).await?);
        }
        if wants("long") {
            long::compare(&stage).await?;
        }
        if wants("scale") {
            runs::scale(&stage).await?;
        }
        if wants("flows") {
            flows::compare(&stage).await?;
        }
        if wants("chat") {
            chat::measure(&stage).await?;
        }
    }
    // `bench/embedded` asks for it by itself.
    if !chosen.is_empty() && wants("embedded") {
        embedded::compare().await?;
    }
    if wants("features") {
        features::measure().await?;
    }
    if wants("macros") {
        macros::compare()?;
    }
    if wants("build") {
        rows.extend(build_time::compare()?);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    if let Ok(order) = std::env::var(chat::ORDER) {
        return chat::hold_results(&order).await;
    }
    if let Ok(order) = std::env::var(features::ORDER) {
        return features::try_out(&order).await;
    }
    let chosen: Vec<String> = std::env::args().skip(1).map(|part| part.trim().to_lowercase()).collect();
    if let Some(unknown) = chosen.iter().find(|part| !PARTS.contains(&part.as_str())) {
        bail!("there is no part `{unknown}`; choose among {}", PARTS.join(", "));
    }
    let mut rows = Vec::new();
    // Contestants have process groups of their own, which Ctrl-C does not reach.
    let result = tokio::select! {
        result = measure(&chosen, &mut rows) => result,
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
    };
    // What was measured before a failure still holds.
    if !rows.is_empty() {
        report::print(&rows);
        report::draw(&rows, "target/performance.svg")?;
        eprintln!("The chart is bench/target/performance.svg");
    }
    result
}
