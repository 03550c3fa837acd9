//! A handle steers a run in whichever execution it is.

use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use conductor_ai::{Inbox, Message, ToolDef, ToolResult};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, Config, Outcome, RunHandle, RunInput, Status, WaitKind};
use conductor_ai_tests::long::{next_page, publish, read, reader, reading};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, done, eventually, in_time};
use serde_json::json;

use super::{Kind, assert_legs, respond};
use crate::steering::Gate;

for_both_kinds!(
    a_leg_takes_signals_a_pause_and_a_stop,
    a_wait_in_a_leg_is_the_runs_and_a_cancel_reaches_its_tools,
    signals_and_messages_that_are_sent_at_any_moment_all_arrive_once,
);

/// A run whose third turn, in its second leg, is in the gate. Its model then asks for the gate again and again.
async fn in_the_gate(kind: Kind) -> (Scene, Gate, RunHandle) {
    let gated = std::iter::repeat_n(Reply::call("gate", json!({})), 5);
    let (scene, gate) =
        (kind.in_legs_of(1, [reading(0, 50), reading(1, 50)].into_iter().chain(gated)), Gate::new());
    let agent = scene.agent().tool(read::tool()).tool(gate.tool("gate")).build().unwrap();
    let handle = scene.runtime.start(&agent, "go").await.unwrap();
    gate.entered(1).await;
    (scene, gate, handle)
}

fn said_by_user(messages: &[Message]) -> Vec<&str> {
    let said =
        messages.iter().filter(|message| matches!(message, Message::User { .. })).filter_map(Message::text);
    said.filter(|text| *text != "Continue.").collect()
}

async fn a_leg_takes_signals_a_pause_and_a_stop(kind: Kind) {
    let (scene, gate, handle) = in_the_gate(kind).await;
    handle.signal("first ${workflow.secrets.TOKEN}").await.unwrap();
    handle.pause().await.unwrap();
    gate.open();
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!((handle.status().await.unwrap(), scene.requests().len()), (Status::Paused, 3));
    handle.signal("second").await.unwrap();

    handle.resume().await.unwrap();
    gate.entered(2).await;
    assert_eq!(
        said_by_user(&scene.last_request().messages),
        ["go", "first ${workflow.secrets.TOKEN}", "second"]
    );
    handle.stop().await.unwrap();
    gate.open();
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!((error.outcome(), scene.requests().len()), (Some(&Outcome::Stopped), 4));
}

async fn a_wait_in_a_leg_is_the_runs_and_a_cancel_reaches_its_tools(kind: Kind) {
    let replies =
        [reading(0, 50), Reply::call("publish", json!({"page": 1})), Reply::call("gate", json!({}))];
    let (scene, gate) = (kind.in_legs_of(1, replies), Gate::new());
    let (handle, wait) =
        scene.run_to_wait(scene.agent().tools([read::tool(), publish::tool(), gate.tool("gate")])).await;
    assert_eq!((wait.agent(), handle.status().await.unwrap()), (&*scene.name, Status::Waiting));
    assert!(matches!(wait.kind(), WaitKind::Approval { .. }));
    scene.runtime.handle(handle.execution_id()).approve("").await.unwrap();
    assert_eq!(wait.approve("").await.unwrap_err().execution_id(), Some(handle.execution_id()));

    gate.entered(1).await;
    handle.cancel("enough").await.unwrap();
    eventually(async || gate.log.entries().contains(&"cancelled")).await;
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!((error.outcome(), error.reason()), (Some(&Outcome::Cancelled), Some("enough")));
    assert_eq!(error.progress().unwrap().tool_calls().len(), 2);
    assert_legs(handle.execution_id(), 2..=2).await;
}

async fn signals_and_messages_that_are_sent_at_any_moment_all_arrive_once(kind: Kind) {
    const COUNT: usize = 8;
    let scene = kind.in_legs_of(1, []);
    // It reads until the last signal has come, and then asks for its messages.
    respond(&scene, |request| match request.tool_results().last() {
        Some(ToolResult::Value(result)) if result.is_object() => done(),
        _ if said_by_user(&request.messages).len() > COUNT => Reply::call("inbox", json!({})),
        _ => reading(next_page(request), 50),
    });
    let inbox = ToolDef::wait_for_message("inbox", "Receive.", Inbox::batch(100));
    let handle = scene
        .runtime
        .start(&scene.agent().tools([read::tool(), inbox]).max_turns(1000).build().unwrap(), "go")
        .await
        .unwrap();
    let texts: Vec<String> = (0..COUNT).map(|n| format!("${{workflow.secrets.TOKEN}} {n}")).collect();
    let mut random = fastrand::Rng::with_seed(16);
    for text in &texts {
        tokio::time::sleep(Duration::from_millis(random.u64(..500))).await;
        handle.send_message(&**text).await.unwrap();
        handle.signal(text).await.unwrap();
    }
    let result = in_time(handle.result()).await.unwrap();
    assert_eq!(said_by_user(result.messages())[1..], texts);
    let messages: Vec<_> = texts.iter().map(|text| json!({"message": text})).collect();
    assert_eq!(result.tool_calls().last().unwrap().result, ToolResult::Value(json!({"messages": messages})));
    assert_legs(handle.execution_id(), 2..).await;
}

#[tokio::test]
async fn a_message_that_comes_after_the_last_leg_is_sent_once() {
    let (scene, ending) = (Kind::Hosted.in_legs_of(1, [reading(0, 50), done()]), Log::<()>::default());
    let log = ending.clone();
    let hook = move |_, _| {
        log.push(());
        std::future::pending()
    };
    let inbox = ToolDef::wait_for_message("inbox", "Receive.", Inbox::one());
    let agent = scene.agent().tools([read::tool(), inbox]).on_agent_end(hook).build().unwrap();
    let handle = scene.runtime.start(&agent, "go").await.unwrap();
    eventually(async || !ending.entries().is_empty()).await;

    let sent = Log::<()>::default();
    let seen = sent.clone();
    let url = proxy(move |request: Passing| {
        request.is_to("/messages").then(|| seen.push(()));
        request.forward()
    });
    let sender = AgentClient::new(Config::new(url.await)).unwrap().handle(handle.execution_id());
    in_time(sender.send_message("late")).await.unwrap();
    assert_eq!(sent.entries().len(), 1);
    handle.cancel("enough").await.unwrap();
}

#[tokio::test]
async fn a_signal_has_the_server_decide_again_when_a_hand_over_stalls() {
    let (scene, gate, handle) = in_the_gate(Kind::Hosted).await;
    let prods = Log::<()>::default();
    let (seen, looks) = (prods.clone(), Log::<()>::default());
    // Until then, the next execution seems not to have been started.
    let url = proxy(move |request: Passing| {
        request.is_to("/agent/execution/").then(|| looks.push(()));
        (request.is_to("/decide/") && !looks.entries().is_empty()).then(|| seen.push(()));
        let is_stalled = request.parts.method == "GET" && seen.entries().is_empty();
        async move {
            if !is_stalled {
                return request.forward().await;
            }
            let mut record = request.forward_json().await;
            for task in record["tasks"].as_array_mut().into_iter().flatten() {
                task["subWorkflowId"].take();
            }
            Json(record).into_response()
        }
    });
    let sender = AgentClient::new(Config::new(url.await)).unwrap().handle(handle.execution_id());
    in_time(sender.signal("hurry")).await.unwrap();
    assert!(!prods.entries().is_empty());

    gate.open();
    gate.entered(2).await;
    assert_eq!(said_by_user(&scene.last_request().messages), ["go", "hurry"]);
    handle.cancel("enough").await.unwrap();
}

#[tokio::test]
async fn a_run_that_is_busy_in_a_leg_times_out() {
    let scene = Kind::Hosted.in_legs_of(2, []);
    respond(&scene, reader(usize::MAX, 50));
    let (agent, input) = (
        scene.agent().tool(read::tool()).max_turns(1000),
        RunInput::new("go").timeout(Duration::from_secs(15)),
    );
    let error = scene.try_run(agent, input).await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::TimedOut));

    // The server's own look would have let many turns follow the first that was late.
    let records = super::records(error.execution_id().unwrap()).await;
    let tasks = records.iter().flat_map(|record| record["tasks"].as_array().unwrap());
    let is_late = |task: &&serde_json::Value| {
        let context: serde_json::Value =
            serde_json::from_str(task["inputData"]["context"].as_str().unwrap()).unwrap();
        task["scheduledTime"].as_f64().unwrap() > context["deadline"].as_f64().unwrap()
    };
    let reads: Vec<_> = tasks.filter(|task| task["taskType"] == "read").collect();
    let late = reads.iter().copied().filter(is_late).count();
    assert!(!reads.is_empty() && late <= 3, "{late} of {} calls were late", reads.len());
    assert!(records.len() > 2 && records.iter().all(|record| record["status"] != "RUNNING"));
}
