//! A run changes hands when its process dies or freezes, and only then. Nobody follows these runs.

use std::time::{Duration, Instant};

use conductor_ai::ToolDef;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, Status};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, done, eventually, in_time, model, run, server, until_shown, value};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::dependability::behind;
use crate::elsewhere::{hosted_work, worker_command, worker_process};
use crate::steering::Gate;

const LEASE: Duration = Duration::from_secs(2);
const FOR_EVER: u64 = 600_000;

/// Its model has 4 doubled, and answers with the result.
fn doubling_scene() -> Scene {
    let scene = Scene::on_server([]);
    model().respond_with(&scene.name, |request| match request.tool_results().first() {
        Some(result) => Reply::text(format!("It is {}.", json!(result)["value"])),
        None => Reply::call("work", json!({"n": 4})),
    });
    scene
}

async fn first_key(worker: &mut Child) -> String {
    in_time(BufReader::new(worker.stdout.as_mut().unwrap()).lines().next_line()).await.unwrap().unwrap()
}

/// A process with a short lease, whose calls take `milliseconds`.
fn hasty(scene: &Scene, milliseconds: u64, prompt: Option<&str>) -> Child {
    let mut command = worker_command(&server().url(), &scene.name, milliseconds);
    command
        .env("LEASE_MILLISECONDS", LEASE.as_millis().to_string())
        .envs(prompt.map(|text| ("WORK_PROMPT", text)));
    command.spawn().unwrap()
}

fn run_of(key: &str) -> &str {
    key.split(':').next().unwrap()
}

async fn answer_of(key: &str) -> Value {
    until_shown(run_of(key), "COMPLETED").await["output"]["result"].take()
}

#[tokio::test]
async fn p32_another_worker_finishes_the_call_of_one_that_was_killed() {
    let scene = doubling_scene();
    let mut first = worker_process(&server().url(), &scene.name, FOR_EVER).await;
    scene.runtime.client().start_deployed(&scene.name, "go").await.unwrap();
    let key = first_key(&mut first).await;
    // By then it has renewed its lease.
    tokio::time::sleep(Duration::from_secs(1)).await;
    first.kill().await.unwrap();
    let killed = Instant::now();

    let mut second = worker_process(&server().url(), &scene.name, 0).await;
    assert_eq!(first_key(&mut second).await, key);
    println!("the call began again {:?} after the kill", killed.elapsed());
    assert_eq!((answer_of(&key).await, scene.requests().len()), (json!("It is 8."), 2));
}

#[tokio::test]
async fn so_it_does_if_the_process_that_started_the_run_dies_before_its_first_renewal() {
    let scene = doubling_scene();
    let mut second = worker_process(&server().url(), &scene.name, 0).await;
    let mut first =
        worker_command(&server().url(), &scene.name, FOR_EVER).env("WORK_PROMPT", "go").spawn().unwrap();
    let key = first_key(&mut first).await;
    first.kill().await.unwrap();
    let killed = Instant::now();

    assert_eq!(first_key(&mut second).await, key);
    println!("the call began again {:?} after the kill", killed.elapsed());
    assert_eq!((answer_of(&key).await, scene.requests().len()), (json!("It is 8."), 2));
}

#[cfg(unix)]
#[tokio::test]
async fn a_worker_that_thaws_adds_nothing_to_a_run_that_has_gone_on_without_it() {
    let scene = doubling_scene();
    let mut first = hasty(&scene, 1500, Some("go"));
    let (key, id) = (first_key(&mut first).await, first.id().unwrap().to_string());
    run(std::process::Command::new("kill").args(["-STOP", &id]));
    let mut second = hasty(&scene, 3000, None);
    assert_eq!(first_key(&mut second).await, key);
    run(std::process::Command::new("kill").args(["-CONT", &id]));

    assert_eq!(answer_of(&key).await, "It is 8.");
    let result = scene.runtime.handle(run_of(&key)).result().await.unwrap();
    assert_eq!((result.tool_calls().len(), scene.requests().len()), (1, 2));
}

#[tokio::test]
async fn the_run_of_a_user_whose_process_is_killed_reaches_no_other_users_closure() {
    let (scene, calls) = (doubling_scene(), Log::<String>::default());
    let mut first = hasty(&scene, FOR_EVER, Some("go"));
    let key = first_key(&mut first).await;
    first.kill().await.unwrap();

    let seen = calls.clone();
    let of_other_user = ToolDef::from_blocking_fn("work", "Double a number.", move |_: Value, ctx| {
        seen.push(ctx.execution_id());
        std::thread::sleep(3 * LEASE);
        Ok(666)
    });
    let agent = scene.agent().tool(of_other_user.with_input_schema(hosted_work().input_schema().clone()));
    let scene = scene.configured(|config| config.lease(LEASE));
    let own = scene.run(agent).await;
    assert_eq!((own.text(), calls.entries()), ("It is 666.", vec![own.execution_id().to_owned()]));
    assert_eq!(scene.runtime.handle(run_of(&key)).status().await.unwrap(), Status::Running);

    let _worker = hasty(&scene, 0, None);
    assert_eq!(answer_of(&key).await, "It is 8.");
}

#[tokio::test]
async fn a_long_body_runs_once_beside_another_worker_even_if_it_blocks_the_executor() {
    let scene = Scene::on_server([Reply::call("work", json!({"n": 4})), done()]);
    let _other = hasty(&scene, 0, None);
    let blocking = ToolDef::from_fn("work", "Double a number.", async |_: Value, _| {
        std::thread::sleep(4 * LEASE);
        Ok("our own")
    });
    let agent = scene.agent().tool(blocking.with_input_schema(hosted_work().input_schema().clone()));
    let runtime = AgentRuntime::new(scene.config().lease(LEASE)).unwrap();
    in_time(runtime.run(&agent.build().unwrap(), "go")).await.unwrap();
    assert_eq!(scene.results(), [value("our own")]);
}

/// A runtime whose every look at an execution takes a tenth of a second more, and the terms that it has renewed for.
async fn on_slow_server(scene: &Scene, lease: u64) -> (AgentRuntime, Log<u64>) {
    let terms = Log::default();
    let seen = terms.clone();
    let url = proxy(move |request: Passing| {
        let (update, seen): (Value, _) =
            (serde_json::from_slice(&request.body).unwrap_or_default(), seen.clone());
        async move {
            if request.is_to("/api/workflow/") {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            let reply = request.forward().await;
            if update["outputData"]["beat"].is_u64() {
                seen.push(update["callbackAfterSeconds"].as_u64().unwrap());
            }
            reply
        }
    });
    (AgentRuntime::new(behind(url.await, scene).lease(Duration::from_secs(lease))).unwrap(), terms)
}

#[tokio::test]
async fn many_runs_on_a_slow_server_take_longer_terms_and_the_last_one_its_usual_term_again() {
    const RUNS: usize = 20;
    let (scene, gate) = (Scene::on_server([]), Gate::new());
    model().respond_with(&scene.name, |request| {
        if request.tool_results().is_empty() { Reply::call("crowded_gate", json!({})) } else { done() }
    });
    let agent = scene.agent().tool(gate.tool("crowded_gate")).build().unwrap();
    let (runtime, terms) = on_slow_server(&scene, 1).await;
    let runs = try_join_all((0..RUNS).map(|_| runtime.start(&agent, "go"))).await.unwrap();
    eventually(async || terms.entries().contains(&2)).await;
    try_join_all(runs[1..].iter().map(|run| run.cancel("Enough."))).await.unwrap();
    let before = terms.entries().len();
    eventually(async || terms.entries()[before..].ends_with(&[1; 3])).await;
    assert_eq!(terms.entries().into_iter().max(), Some(2));
    // A cancelled call may still take its turn.
    (0..RUNS).for_each(|_| gate.open());
    in_time(runs[0].result()).await.unwrap();
}

#[tokio::test]
async fn a_process_that_attaches_waits_out_the_term_that_the_holder_has_taken() {
    let (scene, gate) = (Scene::calling("lengthy_gate", json!({})), Gate::new());
    let agent = scene.agent().tool(gate.tool("lengthy_gate")).build().unwrap();
    let (holder, terms) = on_slow_server(&scene, 100).await;
    let run = holder.start(&agent, "go").await.unwrap();
    gate.entered(1).await;
    eventually(async || !terms.entries().is_empty()).await;

    let hasty = AgentRuntime::new(scene.config().lease(Duration::from_secs(1))).unwrap();
    let attached = hasty.attach(&agent, run.execution_id()).await.unwrap();
    // Each comes three of its own leases after the last.
    eventually(async || terms.entries().len() >= 3 || gate.log.entries().len() > 1).await;
    assert_eq!((gate.log.entries(), terms.entries()[0]), (vec!["began"], 60));
    gate.open();
    in_time(attached.result()).await.unwrap();
}
