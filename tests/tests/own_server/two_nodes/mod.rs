//! Two server nodes over one PostgreSQL, behind a balancer that keeps no client with one node. A node is killed, workers
//! are killed and frozen, and runs get signals, cancels and retries. `SOAK_RUNS` makes it long.

mod user;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use conductor_ai_runtime::dev::{DevServer, ScriptedModel};
use conductor_ai_runtime::{AgentClient, Config, RunQuery};
use conductor_ai_tests::postgres::Postgres;
use conductor_ai_tests::soak::{self, LONG_TURNS, SCRIPTS};
use conductor_ai_tests::web::{Passing, balancer};
use conductor_ai_tests::{Log, eventually, value};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use self::user::{Progress, User};

const WORKERS: usize = 3;
const AT_ONCE: usize = 16;
const RUNS_BETWEEN_UPSETS: usize = 50;
/// Longer than a lease.
const FREEZE: Duration = Duration::from_secs(13);

fn worker(url: &str, model: &ScriptedModel, calls: &Log<String>) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_soak_worker"));
    let variables =
        [("CONDUCTOR_SERVER_URL", url), ("OPENAI_BASE_URL", model.url()), ("OPENAI_API_KEY", "dummy")];
    command.env_clear().envs(variables).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut process = command.spawn().unwrap();
    let (mut lines, calls) = (BufReader::new(process.stdout.take().unwrap()).lines(), calls.clone());
    tokio::spawn(async move {
        while let Ok(Some(key)) = lines.next_line().await {
            calls.push(key);
        }
    });
    process
}

/// It works on for a while after it has thawed.
fn freeze(process: Child) {
    let id = process.id().unwrap().to_string();
    let send =
        move |signal: &str| conductor_ai_tests::run(std::process::Command::new("kill").args([signal, &id]));
    send("-STOP");
    tokio::spawn(async move {
        tokio::time::sleep(FREEZE).await;
        send("-CONT");
        tokio::time::sleep(FREEZE).await;
        drop(process);
    });
}

/// The agent of a run, and how many calls it makes.
fn kind_of(n: usize) -> (&'static str, usize) {
    let usual = [("hooked", 2), ("approved", 2), ("team", 4), ("server", 2), ("plain", 2)];
    if n % 201 == 7 { ("long", LONG_TURNS) } else { usual[n % usual.len()] }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_run_is_wrong_lost_or_stalled_when_a_node_and_workers_fail() {
    let runs: usize = std::env::var("SOAK_RUNS").map_or(60, |runs| runs.trim().parse().unwrap());
    let (postgres, model, calls) = (Postgres::start(), ScriptedModel::start().unwrap(), Log::default());
    let progress = Progress::default();
    for script in SCRIPTS {
        let progress = progress.clone();
        model.respond_with(script, move |request| {
            progress.note(request.prompt().parse().unwrap());
            soak::reply(script, request)
        });
    }
    // The optimising compiler pays only in a long soak.
    let java =
        DevServer::builder().env("_JAVA_OPTIONS", if runs > 1000 { "-XX:TieredStopAtLevel=4" } else { "" });
    let node = || postgres.under(java.clone().model(&model)).start();
    let (first, mut second) = (node().await.unwrap(), node().await.unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let spread = move |request: Passing| request.forward_to(requests.fetch_add(1, SeqCst));
    let url = balancer([first.url(), second.url()], spread).await + "/api";
    let client = AgentClient::new(Config::new(&url)).unwrap();
    let mut workers: Vec<Child> = (0..WORKERS).map(|_| worker(&url, &model, &calls)).collect();
    eventually(async || client.versions("long").await.is_ok()).await;

    let (begun, since) = (AtomicUsize::new(0), Instant::now());
    let user = User::new(&client, &url, &progress);
    let running = stream::iter(0..runs).map(async |n| {
        begun.fetch_add(1, SeqCst);
        let (agent, count) = kind_of(n);
        let (id, answer) = user.run(agent, n).await;
        let doubled = json!([n, n + 1].map(|n| value(2 * n))).to_string();
        assert_eq!(answer.matches(&doubled).count(), if agent == "team" { 2 } else { 1 }, "{id}: {answer}");
        (id, count)
    });
    let until_begun = async |count: usize| {
        while begun.load(SeqCst) < count {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let upsets = runs.div_ceil(RUNS_BETWEEN_UPSETS);
    let upsetting = async {
        for upset in 0..upsets {
            until_begun(runs * (upset + 1) / (upsets + 1)).await;
            let victim = std::mem::replace(&mut workers[upset % WORKERS], worker(&url, &model, &calls));
            if upset % 3 == 1 { freeze(victim) } else { drop(victim) }
        }
    };
    let killing_node = async {
        until_begun(runs * 2 / 3).await;
        second.restart().await.unwrap();
    };
    let (expected, (), ()) =
        tokio::join!(running.buffer_unordered(AT_ONCE).collect::<BTreeMap<_, _>>(), upsetting, killing_node);

    let (keys, mut found) = (BTreeSet::from_iter(calls.entries()), BTreeMap::new());
    for key in &keys {
        *found.entry(key.split(':').next().unwrap().to_owned()).or_insert(0) += 1;
    }
    println!(
        "{runs} runs in {:.0?}, with {upsets} workers killed or frozen and {}; the longest standstill took {:.1?}; {} of {} tool \
         bodies ran again",
        since.elapsed(),
        user.tally(),
        progress.longest(),
        calls.entries().len() - keys.len(),
        keys.len()
    );
    assert!(found == expected, "{:?}", expected.iter().find(|(id, count)| found.get(*id) != Some(count)));
    assert_eq!(client.runs(RunQuery::all()).try_collect::<Vec<_>>().await.unwrap().len(), runs);
}
