//! Many runs on three worker processes, through seeded faults and kills. `SOAK_RUNS` makes it long.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, doubling, eventually, in_time, model, value};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::elsewhere::worker_process;

const AT_ONCE: u64 = 12;
const RUNS_BETWEEN_KILLS: u64 = 20;
const CALL_MILLISECONDS: u64 = 300;
const MAX_GROWTH_KIB: u64 = 3 * 1024;

async fn faulty_proxy() -> String {
    let rng = Arc::new(Mutex::new(fastrand::Rng::with_seed(7)));
    proxy(move |request: Passing| {
        let fault = if request.is_to("/metadata/") { u8::MAX } else { rng.lock().unwrap().u8(..120) };
        async move {
            match fault {
                0 | 1 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                2 => StatusCode::TOO_MANY_REQUESTS.into_response(),
                3 => (tokio::time::sleep(Duration::from_millis(800)).await, request.forward().await).1,
                // The server has done it, and the reply is lost.
                4 => (request.forward().await, StatusCode::BAD_GATEWAY).1.into_response(),
                _ => request.forward().await,
            }
        }
    })
    .await
}

struct Replica {
    process: Child,
    /// The key of each call that it has begun.
    calls: Log<String>,
}

impl Replica {
    async fn start(url: &str, domain: &str, all_calls: &Log<String>) -> Self {
        let mut process = worker_process(url, domain, CALL_MILLISECONDS).await;
        let (mut lines, calls) = (BufReader::new(process.stdout.take().unwrap()).lines(), Log::default());
        let logs = [calls.clone(), all_calls.clone()];
        tokio::spawn(async move {
            while let Ok(Some(key)) = lines.next_line().await {
                for log in &logs {
                    log.push(&key);
                }
            }
        });
        Self { process, calls }
    }

    async fn kill_in_a_call(&mut self) {
        let before = self.calls.entries().len();
        eventually(async || self.calls.entries().len() > before).await;
        self.process.kill().await.unwrap();
    }

    /// Without the pages of its code, more of which are read in whenever it meets a new kind of fault.
    fn data_kib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id().unwrap())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim().trim_end_matches(" kB").parse().unwrap()
    }
}

#[tokio::test]
async fn runs_on_three_replicas_end_right_through_faults_and_kills_in_flat_memory() {
    let runs: u64 = std::env::var("SOAK_RUNS").map_or(24, |runs| runs.trim().parse().unwrap());
    let (scene, calls, url) = (Scene::on_server([]), Log::default(), faulty_proxy().await);
    model().respond_with(&scene.name, doubling);
    let start = || Replica::start(&url, &scene.name, &calls);
    // Any one replica may take all the runs, so the first to be killed is alone.
    let mut alone = start().await;
    let ((), orphan) = tokio::join!(
        alone.kill_in_a_call(),
        scene.runtime.client().start_deployed(&scene.name, runs.to_string())
    );
    let run = async |n: u64| {
        let handle = scene.runtime.client().start_deployed(&scene.name, n.to_string()).await.unwrap();
        let doubled = [n, n + 1, n + 2].map(|n| value(2 * n));
        assert_eq!(in_time(handle.result()).await.unwrap().text(), json!(doubled).to_string());
    };
    // The one whose memory is measured has first had the whole load alone.
    let survivor = start().await;
    join_all((runs + 1..=runs + AT_ONCE).map(run)).await;
    let (early_kib, (first, second)) = (survivor.data_kib(), tokio::join!(start(), start()));

    let (begun, kills) = (AtomicU64::new(0), AtomicU64::new(1));
    let running = stream::iter(0..runs).for_each_concurrent(usize::try_from(AT_ONCE).unwrap(), |n| {
        begun.fetch_add(1, SeqCst);
        run(n)
    });
    let killing = async {
        let mut victims = [first, second];
        loop {
            eventually(async || begun.load(SeqCst) > kills.load(SeqCst) * RUNS_BETWEEN_KILLS).await;
            victims[0].kill_in_a_call().await;
            kills.fetch_add(1, SeqCst);
            victims[0] = start().await;
            victims.swap(0, 1);
        }
    };
    tokio::select! {
        () = running => {}
        () = killing => {}
    }
    in_time(orphan.unwrap().result()).await.unwrap();

    let (bodies, distinct) = (calls.entries().len(), BTreeSet::from_iter(calls.entries()).len());
    let (kills, late_kib) = (kills.into_inner(), survivor.data_kib());
    println!("{kills} kills; {} of {distinct} tool bodies ran again", bodies - distinct);
    println!("a worker's memory: {early_kib} KiB after its first runs, {late_kib} KiB at the end");
    assert_eq!(distinct as u64, 3 * (runs + 1 + AT_ONCE));
    assert!(late_kib < early_kib + MAX_GROWTH_KIB);
}
