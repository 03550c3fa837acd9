//! Each feature at a usual size and at ten times that, on both engines, beside its floor.
//!
//! A feature is tried in a process of its own, whose memory is then the feature's. This one is its model.

mod around;
mod floor;
mod inside;
mod model;
mod trial;

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use conductor_ai_runtime::dev::DevServer;
use serde::{Deserialize, Serialize};

use self::model::Model;
use self::trial::Trial;
use crate::embedded::median;
use crate::report::figure;

/// Makes this program try one feature.
pub const ORDER: &str = "BENCH_FEATURE";
/// Names of features, and `embedded` for that engine alone.
const CHOICE: &str = "FEATURES";

/// With the title and the usual size of each.
const FEATURES: [(&str, &str, usize); 25] = [
    ("turns", "Turns with a tool call", 10),
    ("calls", "Calls in one turn", 10),
    ("hooks", "Turns with all six hooks", 10),
    ("guardrails", "Turns with four guardrails", 10),
    ("approvals", "Approvals", 10),
    ("sequential", "Members in sequence", 5),
    ("parallel", "Members at once", 5),
    ("talk", "Turns of a round robin", 6),
    ("plan", "Steps of a plan", 10),
    ("conversation", "Messages of a conversation", 10),
    ("compaction", "Turns with compaction", 30),
    ("large", "MB in a result", 3),
    ("text", "Words of live text", 1000),
    ("events", "Turns, read as events", 20),
    ("listing", "Runs, listed", 100),
    ("fork", "Turns, forked", 20),
    ("flow", "Steps of a flow", 50),
    ("fan", "Steps of a flow at once", 100),
    ("api", "Operations of an API document", 100),
    ("demand", "Tools on demand", 200),
    ("mcp", "MCP calls", 10),
    ("sandbox", "Commands in the sandbox", 3),
    ("evals", "Cases of an eval", 20),
    ("replay", "Turns, replayed", 10),
    ("inspector", "Turns in `show`", 100),
];

#[derive(Serialize, Deserialize)]
struct Order {
    feature: String,
    size: usize,
    engine_url: String,
    model_url: String,
}

/// What the process of a trial prints.
#[derive(Serialize, Deserialize)]
struct Measured {
    began: SystemTime,
    milliseconds: f64,
    peak_mib: f64,
    /// All of it but the model's requests, which go in so many `lanes`.
    floor_milliseconds: f64,
    lanes: usize,
}

/// Medians.
struct Figures {
    milliseconds: f64,
    floor: f64,
    peak_mib: f64,
}

pub async fn measure() -> Result<()> {
    let choice = std::env::var(CHOICE).unwrap_or_default();
    let (alone, chosen): (Vec<_>, Vec<_>) = choice.split_whitespace().partition(|word| *word == "embedded");
    let features = || FEATURES.iter().filter(|(name, ..)| chosen.is_empty() || chosen.contains(name));
    println!(
        "| Embedded | Size | ms | Times the floor | At ten times the size, ms | Times the floor | Peak MiB at each |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (name, title, size) in features() {
        let (usual, large) = (sample(name, *size, None, 7).await?, sample(name, size * 10, None, 5).await?);
        let time = |of: &Figures| format!("{} | {:.1}", figure(of.milliseconds), of.milliseconds / of.floor);
        println!(
            "| {title} | {size} | {} | {} | {:.0}, {:.0} |",
            time(&usual),
            time(&large),
            usual.peak_mib,
            large.peak_mib
        );
    }
    if !alone.is_empty() {
        return Ok(());
    }
    let server = DevServer::builder().start().await?;
    sample("hooks", 100, Some(&server), 2).await?;
    println!(
        "\n| On Conductor | Size | ms | At ten times the size, ms | Ratio | Peak MiB at each |\n|---|---|---|---|---|---|"
    );
    for (name, title, size) in features() {
        let usual = sample(name, *size, Some(&server), 3).await?;
        let large = sample(name, size * 10, Some(&server), 1).await?;
        let times =
            [usual.milliseconds, large.milliseconds, large.milliseconds / usual.milliseconds].map(figure);
        println!(
            "| {title} | {size} | {} | {:.0}, {:.0} |",
            times.join(" | "),
            usual.peak_mib,
            large.peak_mib
        );
    }
    Ok(())
}

async fn sample(feature: &str, size: usize, server: Option<&DevServer>, rounds: usize) -> Result<Figures> {
    let [mut times, mut floors, mut peaks]: [Vec<f64>; 3] = Default::default();
    for _ in 0..rounds {
        let (model, folder) = (Model::start()?, tempfile::tempdir_in("target")?);
        let file = format!("sqlite:{}", folder.path().join("runs.db").display());
        let engine_url = server.map_or(file, DevServer::url);
        let order = Order { feature: feature.to_owned(), size, engine_url, model_url: model.url() };
        let mut process = tokio::process::Command::new(std::env::current_exe()?);
        let output = process.env(ORDER, serde_json::to_string(&order)?).output().await?;
        ensure!(output.status.success(), "{feature}: {}", String::from_utf8_lossy(&output.stderr));
        let measured: Measured =
            serde_json::from_slice(&output.stdout).context("a trial has printed no figures")?;
        times.push(measured.milliseconds);
        peaks.push(measured.peak_mib);
        if server.is_none() {
            floors.push(measured.floor_milliseconds + model.ask_again(measured.began, measured.lanes).await?);
        }
    }
    Ok(Figures { milliseconds: median(&times), floor: median(&floors), peak_mib: median(&peaks) })
}

/// In the process of a trial. A small form goes first, so that the engine is open and the model connected.
pub async fn try_out(order: &str) -> Result<()> {
    let Order { feature, size, engine_url, model_url } = serde_json::from_str(order)?;
    let mut trial = Trial::new(engine_url, model_url)?;
    let mut measured = None;
    for size in [2, size] {
        trial.begin(size);
        let floor = match &*feature {
            "turns" => inside::turns(&trial).await,
            "calls" => inside::calls(&trial).await,
            "hooks" => inside::hooks(&trial).await,
            "guardrails" => inside::guardrails(&trial).await,
            "approvals" => inside::approvals(&trial).await,
            "sequential" => inside::sequential(&trial).await,
            "parallel" => inside::parallel(&trial).await,
            "talk" => inside::talk(&trial).await,
            "plan" => inside::plan(&trial).await,
            "conversation" => inside::conversation(&trial).await,
            "compaction" => inside::compaction(&trial).await,
            "large" => inside::large(&trial).await,
            "flow" => inside::flow(&trial, 1).await,
            "fan" => inside::flow(&trial, usize::MAX).await,
            "api" => inside::api(&trial).await,
            "demand" => inside::demand(&trial).await,
            "mcp" => inside::mcp(&trial).await,
            "sandbox" => inside::sandbox(&trial).await,
            "text" => around::text(&trial).await,
            "events" => around::events(&trial).await,
            "listing" => around::listing(&trial).await,
            "fork" => around::fork(&trial).await,
            "evals" => around::evals(&trial).await,
            "replay" => around::replay(&trial).await,
            _ => around::inspector(&trial).await,
        };
        measured = Some(trial.measured(floor?)?);
    }
    trial.runtime.shutdown().await;
    println!("{}", serde_json::to_string(&measured)?);
    Ok(())
}
