//! A run changes hands when its process dies or freezes, and only then. Nobody follows these runs.

use std::time::{Duration, Instant};

use conductor_ai::ToolDef;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, Status};
use conductor_ai_tests::{Log, Scene, done, in_time, model, run, server, until_shown, value};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::elsewhere::{hosted_work, worker_command, worker_process};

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
