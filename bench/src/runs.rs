//! Whole runs, on the real server.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::contestant::{ALL, COLUMNS, Contestant, HOSTED, OURS, RELEASED, RUST_TUNED, Running};
use crate::report::{Row, Target, figure};
use crate::stage::Stage;

const ROUNDS: usize = 5;
const LANES: usize = 16;
const RUNS_PER_ROUND: usize = 10;
/// How often an idle server looks for model calls.
const SERVERS_CYCLE: Duration = Duration::from_millis(150);
/// After this long without work, our worker looks at its queues least often.
const UNTIL_IDLE: Duration = Duration::from_secs(1);

/// A peer's own `run` waits on a slow timer, so a tuned peer only serves, and is spared that.
async fn run(
    stage: &Stage,
    who: Contestant,
    running: &mut Running,
    lanes: usize,
    runs: usize,
) -> Result<Vec<f64>> {
    if !who.is_tuned {
        return running.run(lanes, runs, 1).await;
    }
    let lane = async || {
        let mut times = Vec::new();
        for _ in 0..runs {
            times.push(stage.run_by_name(&running.agent).await?);
        }
        anyhow::Ok(times)
    };
    Ok(try_join_all((0..lanes).map(|_| lane())).await?.concat())
}

/// Spreads the starts evenly over the server's cycle, as those of unrelated runs are.
fn pause_before(round: usize, run: usize) -> Duration {
    let share = (run * ROUNDS + round) as f64 / (RUNS_PER_ROUND * ROUNDS) as f64;
    SERVERS_CYCLE.mul_f64(2.0 + share)
}

pub async fn compare(stage: &Stage) -> Result<Vec<Row>> {
    let peers = &ALL[1..];
    let mut alone =
        Row::new("One-tool run, ms", Target::AtMost(0.7, peers)).hosted(Target::AtMost(0.5, peers));
    let mut back_to_back =
        Row::new("The same, back to back, ms", Target::AtMost(0.7, peers)).hosted(Target::AtMost(0.5, peers));
    let mut elsewhere =
        Row::of_hosted("Started elsewhere, worker idle, ms", Target::AtMost(0.7, &[RUST_TUNED]));
    let mut together = Row::new("16 runs at once, runs/s", Target::AtLeast(1.25, peers))
        .hosted(Target::AtLeast(2.0, peers))
        .hosted(Target::AtLeast(2.2, &[RELEASED]));
    let start = async |who: Contestant| stage.enter(who, 1).await;
    for who in [RUST_TUNED, RELEASED, HOSTED, OURS] {
        run(stage, who, &mut start(who).await?, LANES, 8).await?;
    }
    for round in 1..=ROUNDS {
        eprintln!("runs: round {round} of {ROUNDS}");
        // None of our three always follows the same one.
        let mut order = COLUMNS;
        order[..3].rotate_left(round % 3);
        for who in order {
            let mut running = start(who).await?;
            run(stage, who, &mut running, 1, 1).await?;
            for seconds in run(stage, who, &mut running, 1, RUNS_PER_ROUND).await? {
                back_to_back.add(who, seconds * 1000.0);
            }
            for index in 0..RUNS_PER_ROUND {
                tokio::time::sleep(pause_before(round, index)).await;
                alone.add(who, run(stage, who, &mut running, 1, 1).await?[0] * 1000.0);
            }
            for index in (0..RUNS_PER_ROUND).filter(|_| [HOSTED, OURS, RUST_TUNED].contains(&who)) {
                tokio::time::sleep(UNTIL_IDLE + pause_before(round, index)).await;
                elsewhere.add(who, stage.run_by_name(&running.agent).await? * 1000.0);
            }
            let began = Instant::now();
            let runs = run(stage, who, &mut running, LANES, 3).await?.len();
            together.add(who, runs as f64 / began.elapsed().as_secs_f64());
        }
    }
    Ok(vec![alone, back_to_back, elsewhere, together])
}

/// Prints what ten times the usual size costs us. The time includes the deploy, and the server's work.
pub async fn scale(stage: &Stage) -> Result<()> {
    let measure = async |who, [tools, turns, lanes]: [usize; 3]| {
        let began = Instant::now();
        let mut running = stage.enter(who, tools).await?;
        running.run(lanes, 1, turns).await?;
        anyhow::Ok([
            began.elapsed().as_secs_f64(),
            running.exact_cpu_seconds()? * 1000.0,
            running.peak_mib()?,
        ])
    };
    measure(OURS, [1, 3, LANES]).await?;
    println!("| Size | Elapsed, s | Our CPU, ms | Our peak memory, MiB |\n|---|---|---|---|");
    for (title, who, usual, tenfold) in [
        ("20 and 200 tools", HOSTED, [20, 1, 1], [200, 1, 1]),
        ("100 and 1,000 runs in flight", HOSTED, [1, 1, 100], [1, 1, 1000]),
        ("The same with the server's model", OURS, [1, 1, 100], [1, 1, 1000]),
    ] {
        let pairs = measure(who, usual).await?.into_iter().zip(measure(who, tenfold).await?);
        let cells: Vec<String> =
            pairs.map(|(usual, tenfold)| format!("{} and {}", figure(usual), figure(tenfold))).collect();
        println!("| {title} | {} |", cells.join(" | "));
    }
    println!();
    Ok(())
}
