//! Two server nodes over one PostgreSQL, behind a balancer that keeps no client with one node. A node and workers
//! are killed. `SOAK_RUNS` makes it long.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use conductor_ai_runtime::dev::{DevServer, ScriptedModel};
use conductor_ai_runtime::{AgentClient, Config, RunInput, RunQuery};
use conductor_ai_tests::long::records;
use conductor_ai_tests::postgres::Postgres;
use conductor_ai_tests::web::{Passing, balancer};
use conductor_ai_tests::{Log, doubling, eventually, steps, value};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

/// The worker's agent with the server's model, and that with a hosted one.
const AGENTS: [&str; 2] = ["worker_process", "soak"];
const DOMAIN: &str = "soak";
const RUNS_BETWEEN_KILLS: usize = 100;
const PATIENCE: Duration = Duration::from_secs(600);

fn worker(url: &str, model: &ScriptedModel, is_hosting_model: bool, calls: &Log<String>) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_worker"));
    command.arg(DOMAIN).args(is_hosting_model.then_some("openai/gpt-4o-soak"));
    let variables = [
        ("CONDUCTOR_SERVER_URL", url),
        ("OPENAI_BASE_URL", model.url()),
        ("OPENAI_API_KEY", "dummy"),
        ("WORK_MILLISECONDS", "100"),
    ];
    let mut process = command
        .env_clear()
        .envs(variables)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let (mut lines, calls) = (BufReader::new(process.stdout.take().unwrap()).lines(), calls.clone());
    tokio::spawn(async move {
        while let Ok(Some(key)) = lines.next_line().await {
            calls.push(key);
        }
    });
    process
}

#[tokio::test(flavor = "multi_thread")]
async fn no_run_is_lost_or_wrong_when_a_node_and_workers_are_killed() {
    let runs: usize = std::env::var("SOAK_RUNS").map_or(40, |runs| runs.trim().parse().unwrap());
    let (postgres, model, calls) = (Postgres::start(), ScriptedModel::start().unwrap(), Log::default());
    for name in ["unused", "gpt-4o-soak"] {
        model.respond_with(name, doubling);
    }
    let node = || postgres.under(DevServer::builder().model(&model)).start();
    let (first, mut second) = (node().await.unwrap(), node().await.unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let url = balancer([first.url(), second.url()], move |request: Passing| {
        request.forward_to(requests.fetch_add(1, SeqCst))
    })
    .await;
    let start_worker = |index: usize| worker(&url, &model, index % 2 == 1, &calls);
    let mut workers: Vec<Child> = (0..4).map(start_worker).collect();
    let client = AgentClient::new(Config::new(&url).domain(DOMAIN)).unwrap();
    for agent in AGENTS {
        eventually(async || client.versions(agent).await.is_ok()).await;
    }

    let (started_runs, began, slowest) = (AtomicUsize::new(0), Instant::now(), AtomicUsize::new(0));
    let running = stream::iter(0..runs).for_each_concurrent(12, async |n| {
        started_runs.fetch_add(1, SeqCst);
        let (input, began) = (RunInput::new(n.to_string()).idempotency_key(n.to_string()), Instant::now());
        let mut handle = None;
        eventually(async || {
            client
                .start_deployed(AGENTS[n % 2], input.clone())
                .await
                .map(|started| handle = Some(started))
                .is_ok()
        })
        .await;
        let handle = handle.unwrap();
        let result = match handle.result_within(PATIENCE).await {
            Ok(result) => result,
            Err(error) => panic!("{error}\n{}", steps(&records(&url, handle.execution_id()).await)),
        };
        assert_eq!(result.text(), json!([n, n + 1, n + 2].map(|n| value(2 * n))).to_string());
        slowest.fetch_max(usize::try_from(began.elapsed().as_secs()).unwrap(), SeqCst);
    });
    let until_begun = async |count: usize| {
        while started_runs.load(SeqCst) < count {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let killing_workers = async {
        let kills = runs.div_ceil(RUNS_BETWEEN_KILLS);
        for kill in 0..kills {
            until_begun(runs * (kill + 1) / (kills + 1)).await;
            workers[kill % 4].kill().await.unwrap();
            workers[kill % 4] = start_worker(kill);
        }
        kills
    };
    let killing_node = async {
        until_begun(runs * 2 / 3).await;
        second.restart().await.unwrap();
    };
    let ((), kills, ()) = tokio::join!(running, killing_workers, killing_node);

    let (bodies, distinct) = (calls.entries().len(), BTreeSet::from_iter(calls.entries()).len());
    println!(
        "{runs} runs in {:.0?}, the slowest in {} s; {kills} workers killed; {} of {distinct} tool bodies ran again",
        began.elapsed(),
        slowest.into_inner(),
        bodies - distinct
    );
    let listed: Vec<_> = client.runs(RunQuery::all().domain(DOMAIN)).try_collect().await.unwrap();
    assert_eq!((distinct, listed.len()), (3 * runs, runs));
}
