//! A worker alone, busy and idle, on the fake task server.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use crate::contestant::{ALL, Contestant, OURS, RELEASED, RELEASED_SERVER, RUST, RUST_TUNED, Running, Tools};
use crate::fake::Fake;
use crate::report::{Row, Target};
use crate::stage::Stage;

const ROUNDS: usize = 3;
const WINDOW: Duration = Duration::from_secs(3);
/// Long enough for a worker that slows down when it is idle to have done so.
const QUIET: Duration = Duration::from_millis(1500);

fn contestants() -> Vec<Contestant> {
    [RELEASED].into_iter().chain(ALL).collect()
}

async fn until(condition: impl Fn() -> bool) -> Result<()> {
    let waiting = async {
        while !condition() {
            sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(180), waiting).await.context("the worker has stalled")
}

async fn start(stage: &Stage, who: Contestant, tools: usize, wait: Duration) -> Result<(Arc<Fake>, Running)> {
    let (fake, url) = Fake::start(stage).await?;
    // Like ours here, it is to serve no model.
    let who = if who == RELEASED { RELEASED_SERVER } else { who };
    let running = who.start(&url, &url, Tools { count: tools, wait, ..Tools::default() }).await?;
    until(|| fake.known_queues() >= tools).await?;
    Ok((fake, running))
}

/// Tasks in a second, and microseconds of CPU for each, from a queue that never runs dry.
async fn drain(stage: &Stage, who: Contestant, wait: Duration) -> Result<(f64, f64)> {
    let (fake, running) = start(stage, who, 1, wait).await?;
    fake.fill(&format!("{}_0", running.agent), u64::from(u32::MAX));
    sleep(Duration::from_millis(700)).await;
    let (began, cpu, before) = (Instant::now(), running.cpu_seconds()?, fake.completed.load(Relaxed));
    sleep(WINDOW).await;
    let (tasks, seconds) = ((fake.completed.load(Relaxed) - before) as f64, began.elapsed().as_secs_f64());
    ensure!(tasks > 0.0, "{} completed no task", who.name);
    Ok((tasks / seconds, (running.cpu_seconds()? - cpu) * 1e6 / tasks))
}

pub async fn busy(stage: &Stage) -> Result<Vec<Row>> {
    let mut instant = Row::new("Instant tool, tasks/s", Target::AtLeast(1.25, &[RUST_TUNED]));
    let mut cpu = Row::new("Instant tool, µs of CPU per task", Target::AtMost(1.0, &[RUST_TUNED]));
    let mut waiting = Row::new("Tool that waits 200 ms, tasks/s", Target::AtLeast(100.0, &[RUST, ALL[3]]));
    for round in 1..=ROUNDS {
        eprintln!("tasks: round {round} of {ROUNDS}");
        for who in contestants() {
            let (rate, each) = drain(stage, who, Duration::ZERO).await?;
            instant.add(who, rate);
            cpu.add(who, each);
            waiting.add(who, drain(stage, who, Duration::from_millis(200)).await?.0);
        }
    }
    Ok(vec![instant, cpu, waiting])
}

pub async fn idle(stage: &Stage) -> Result<Vec<Row>> {
    let mut memory = Row::new("Idle, 50 tools: memory, MiB", Target::AtMost(1.25, &[RUST]));
    let mut rows = Vec::new();
    for (tools, contestants, titles) in [
        (
            50,
            contestants(),
            [
                "Idle, 50 tools: requests/s",
                "Idle, 50 tools: most open requests",
                "Idle, 50 tools: slowest pick-up, ms",
            ],
        ),
        // The Python SDK would start 500 processes.
        (
            500,
            vec![RELEASED, OURS, RUST],
            [
                "Idle, 500 tools: requests/s",
                "Idle, 500 tools: most open requests",
                "Idle, 500 tools: slowest pick-up, ms",
            ],
        ),
    ] {
        let [mut requests, mut open, mut pick_up] = [(0, 15.0), (1, 8.0), (2, 250.0)]
            .map(|(index, limit)| Row::new(titles[index], Target::UpTo(limit)));
        for who in contestants {
            eprintln!("idle: {}, {tools} tools", who.name);
            let (fake, running) = start(stage, who, tools, Duration::ZERO).await?;
            sleep(QUIET).await;
            fake.requests.store(0, Relaxed);
            fake.most_open.store(0, Relaxed);
            sleep(WINDOW).await;
            requests.add(who, fake.requests.load(Relaxed) as f64 / WINDOW.as_secs_f64());
            open.add(who, fake.most_open.load(Relaxed) as f64);
            if tools == 50 {
                memory.add(who, running.resident_mib()?);
            }
            pick_up.add(who, slowest_pick_up(&fake, &running).await?.as_secs_f64() * 1000.0);
        }
        rows.extend([requests, open, pick_up]);
    }
    rows.push(memory);
    Ok(rows)
}

async fn slowest_pick_up(fake: &Fake, running: &Running) -> Result<Duration> {
    let mut slowest = Duration::ZERO;
    for task in 0..6 {
        // Unevenly, so that no timer stays in step.
        sleep(QUIET + Duration::from_millis(23 * task)).await;
        let began = Instant::now();
        fake.fill(&format!("{}_{task}", running.agent), 1);
        until(|| fake.handed_out.load(Relaxed) > task).await?;
        slowest = slowest.max(began.elapsed());
    }
    Ok(slowest)
}
