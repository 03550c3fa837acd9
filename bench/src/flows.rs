//! Flows of many steps: on the embedded engine beside DBOS, and on Conductor.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use conductor_ai::{Agent, Flow};
use conductor_ai_runtime::{AgentRuntime, Config, RunInput};

use crate::embedded::median;
use crate::report::figure;
use crate::stage::Stage;

const ROUNDS: usize = 5;

/// The milliseconds of the whole run, and of each hundred of its steps, after a short run that warms it.
async fn count(config: Config, steps: u64, at_once: usize) -> Result<(f64, Vec<f64>)> {
    let (runtime, times) = (AgentRuntime::new(config)?, Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&times);
    let agent = Agent::builder("count").flow(async move |flow: Flow, steps: u64| {
        let numbers = flow.map(0..steps, at_once, async |flow, number| {
            flow.step("add", async |_| {
                log.lock().into_iter().for_each(|mut log| log.push(Instant::now()));
                Ok(number)
            })
            .await
        });
        Ok(numbers.await?.iter().sum::<u64>())
    });
    let agent = agent.build()?;
    runtime.run(&agent, RunInput::json(50)).await?;
    let began = Instant::now();
    let total: u64 = runtime.run(&agent, RunInput::json(steps)).await?.json()?;
    let (ended, mut times) =
        (Instant::now(), times.lock().map_err(|_| anyhow!("a step has panicked"))?.split_off(50));
    ensure!(total == (0..steps).sum::<u64>(), "the sum is wrong");
    runtime.shutdown().await;
    times.push(ended);
    let marks: Vec<Instant> = times.into_iter().step_by(100).collect();
    let between = |from: Instant, to: Instant| (to - from).as_secs_f64() * 1000.0;
    Ok((between(began, ended), marks.windows(2).map(|pair| between(pair[0], pair[1])).collect()))
}

async fn on_dbos(file: &std::path::Path, steps: u64) -> Result<f64> {
    let mut python = tokio::process::Command::new("target/dbos/bin/python");
    let output = python.arg("contestants/dbos/main.py").arg(file).arg(steps.to_string()).output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse::<f64>()? * 1000.0)
}

pub async fn compare(stage: &Stage) -> Result<()> {
    let [mut ours, mut dbos, mut long, mut wide, mut wider, mut first, mut last]: [Vec<f64>; 7] =
        Default::default();
    for _ in 0..ROUNDS {
        let folder = tempfile::tempdir_in("target")?;
        let fresh = |name: &str| Config::embedded(folder.path().join(name));
        ours.push(count(fresh("short"), 1000, 1).await?.0);
        dbos.push(on_dbos(&folder.path().join("dbos"), 1000).await?);
        long.push(count(fresh("long"), 10_000, 1).await?.0);
        wide.push(count(fresh("wide"), 1000, usize::MAX).await?.0);
        wider.push(count(fresh("wider"), 10_000, usize::MAX).await?.0);
    }
    // The first round warms the server.
    for round in 0..=ROUNDS {
        let hundreds = count(stage.server.config(), 1000, 1).await?.1;
        first.extend(hundreds.first().filter(|_| round > 0));
        last.extend(hundreds.last().filter(|_| round > 0));
    }
    println!("| Work | Milliseconds | Ratio |\n|---|---|---|");
    for (work, own, other) in [
        ("1,000 steps, embedded and on DBOS", &ours, &dbos),
        ("10,000 steps and 1,000, embedded", &long, &ours),
        ("The same, all at once", &wider, &wide),
        ("The last hundred of 1,000 steps on Conductor, and the first", &last, &first),
    ] {
        let (own, other) = (median(own), median(other));
        println!("| {work} | {} and {} | {:.2} |", figure(own), figure(other), own / other);
    }
    Ok(())
}
