//! A handle steers a run in any of its turns.

use std::time::Duration;

use conductor_ai::{Inbox, Message, ToolDef, ToolResult};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, RunHandle, RunInput, Status, WaitKind};
use conductor_ai_tests::long::{next_page, publish, read, reader, reading};
use conductor_ai_tests::{Scene, done, eventually, in_time, stored};
use serde_json::json;

use super::{Kind, respond};
use crate::steering::Gate;

for_both_kinds!(
    a_late_turn_takes_signals_a_pause_and_a_stop,
    a_wait_is_answered_once_and_a_cancel_reaches_its_tools,
    signals_and_messages_that_are_sent_at_any_moment_all_arrive_once,
);

/// A run whose third turn is in the gate. Its model then asks for the gate again and again.
async fn in_the_gate(kind: Kind) -> (Scene, Gate, RunHandle) {
    let gated = std::iter::repeat_n(Reply::call("gate", json!({})), 5);
    let (scene, gate) =
        (kind.plain_scene([reading(0, 50), reading(1, 50)].into_iter().chain(gated)), Gate::new());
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

async fn a_late_turn_takes_signals_a_pause_and_a_stop(kind: Kind) {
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

async fn a_wait_is_answered_once_and_a_cancel_reaches_its_tools(kind: Kind) {
    let replies =
        [reading(0, 50), Reply::call("publish", json!({"page": 1})), Reply::call("gate", json!({}))];
    let (scene, gate) = (kind.plain_scene(replies), Gate::new());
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
}

async fn signals_and_messages_that_are_sent_at_any_moment_all_arrive_once(kind: Kind) {
    const COUNT: usize = 8;
    let scene = kind.plain_scene([]);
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
}

#[tokio::test]
async fn a_run_that_is_busy_times_out() {
    let scene = Kind::Hosted.plain_scene([]);
    respond(&scene, reader(usize::MAX, 50));
    let input = RunInput::new("go").timeout(Duration::from_secs(1));
    let error = scene.try_run(scene.agent().tool(read::tool()).max_turns(100_000), input).await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::TimedOut));
    let is_open = async || stored(error.execution_id().unwrap()).await.contains(r#""status":"RUNNING""#);
    eventually(async || !is_open().await).await;
}
