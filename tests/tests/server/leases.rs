//! A task's lease: its renewal, and a result that comes after it has lapsed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai::ToolDef;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, RunHandle};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, decide, done, eventually, get, in_time, value};
use serde_json::{Value, json};

use crate::dependability::behind;
use crate::steering::Gate;

const LEASE: Duration = Duration::from_secs(2);

#[tokio::test]
async fn a_lease_is_renewed_so_a_long_body_runs_once() {
    let calls = Reply::call("long_async", json!({})).and_call("long_blocking", json!({}));
    let scene = Scene::new([calls, done()]).configured(|config| config.lease(LEASE));
    let (duration, log) = (Duration::from_secs(7), Log::<()>::default());
    let (first, second) = (log.clone(), log.clone());
    let sleeps = ToolDef::from_fn("long_async", "Sleep.", move |(): (), _| {
        first.push(());
        async move {
            tokio::time::sleep(duration).await;
            Ok(())
        }
    });
    let blocks = ToolDef::from_blocking_fn("long_blocking", "Block.", move |(): (), _| {
        second.push(());
        std::thread::sleep(duration);
        Ok(())
    });
    scene.run(scene.agent().tools([sleeps, blocks])).await;
    assert_eq!(get("metadata/taskdefs/long_async").await["responseTimeoutSeconds"], 2);
    assert_eq!((log.entries().len(), scene.results()), (2, vec![value(()), value(())]));
}

#[tokio::test]
async fn a_result_waits_for_a_renewal_that_is_under_way() {
    let (gate, log) = (Gate::new(), Log::<&str>::default());
    let (opener, seen) = (gate.clone(), log.clone());
    let url = proxy(move |request: Passing| {
        let (gate, log) = (opener.clone(), seen.clone());
        async move {
            let update: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            if update["extendLease"] == true {
                gate.open();
                tokio::time::sleep(Duration::from_millis(300)).await;
                log.push("renewal");
            } else if update["status"] == "COMPLETED" {
                log.push("result");
            }
            request.forward().await
        }
    })
    .await;
    let scene = Scene::calling_on_server("renewed_gate", json!({}));
    let agent = scene.agent().tool(gate.tool("renewed_gate")).build().unwrap();
    in_time(AgentRuntime::new(behind(url, &scene)).unwrap().run(&agent, "go")).await.unwrap();
    assert_eq!(log.entries()[..2], ["renewal", "result"]);
}

/// A run whose tool has begun, on a worker whose updates can be kept from the server.
struct Running {
    scene: Scene,
    gate: Gate,
    runtime: AgentRuntime,
    handle: RunHandle,
    is_cut_off: Arc<AtomicBool>,
    /// The id of each task whose result has got through.
    finished: Log<Value>,
}

impl Running {
    async fn in_a_call_to(tool: &str) -> Self {
        let (is_cut_off, finished) = (Arc::new(AtomicBool::new(false)), Log::<Value>::default());
        let (cut, seen) = (Arc::clone(&is_cut_off), finished.clone());
        let has_read = Arc::new(AtomicBool::new(false));
        let url = proxy(move |request: Passing| {
            let update: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            let is_read = request.parts.method == "GET" && request.is_to("/api/workflow/");
            // The first look for a retry fails too.
            let fails = (update["taskId"].is_string() && cut.load(SeqCst))
                || (is_read && !has_read.swap(true, SeqCst));
            let seen = seen.clone();
            async move {
                if fails {
                    return StatusCode::BAD_GATEWAY.into_response();
                }
                let reply = request.forward().await;
                (update["status"] == "COMPLETED").then(|| seen.push(update["taskId"].clone()));
                reply
            }
        });
        let (scene, gate) = (Scene::calling_on_server(tool, json!({})), Gate::new());
        let runtime = AgentRuntime::new(behind(url.await, &scene).lease(LEASE)).unwrap();
        let handle =
            runtime.start(&scene.agent().tool(gate.tool(tool)).build().unwrap(), "go").await.unwrap();
        gate.entered(1).await;
        Self { scene, gate, runtime, handle, is_cut_off, finished }
    }
}

#[tokio::test]
async fn a_late_result_is_kept_if_its_task_has_no_retry() {
    let run = Running::in_a_call_to("late_gate").await;
    // The server times out no task of a paused run.
    run.handle.pause().await.unwrap();
    run.is_cut_off.store(true, SeqCst);
    run.gate.open();
    tokio::time::sleep(LEASE).await;
    run.is_cut_off.store(false, SeqCst);
    eventually(async || !run.finished.entries().is_empty()).await;
    run.handle.resume().await.unwrap();
    in_time(run.handle.result()).await.unwrap();
    assert_eq!((run.scene.results(), run.gate.log.entries()), (vec![value("through")], vec!["began"]));
}

#[tokio::test]
async fn a_late_result_is_not_sent_once_its_task_has_a_retry() {
    let run = Running::in_a_call_to("replaced_gate").await;
    let id = run.handle.execution_id();
    run.is_cut_off.store(true, SeqCst);
    run.gate.open();
    eventually(async || {
        decide(id).await;
        run.gate.log.entries().len() > 1
    })
    .await;
    run.is_cut_off.store(false, SeqCst);
    (0..10).for_each(|_| run.gate.open());
    in_time(run.handle.result()).await.unwrap();
    in_time(run.runtime.shutdown()).await;

    let record = get(&format!("workflow/{id}")).await;
    let first = record["tasks"].as_array().unwrap().iter().find(|task| task["taskType"] == "replaced_gate");
    let finished = run.finished.entries();
    assert!(!finished.is_empty() && !finished.contains(&first.unwrap()["taskId"]), "{finished:?}");
    assert_eq!(run.scene.results(), [value("through")]);
}
