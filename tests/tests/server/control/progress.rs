//! What a tool says while it runs.

use std::sync::Arc;

use conductor_ai::{ToolContext, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Event, RunHandle};
use conductor_ai_tests::{Scene, done, in_time};
use futures_util::StreamExt;
use serde_json::json;
use tokio::sync::Semaphore;

use super::pipeline;
use crate::agent_tools::member;

const NOTES: [&str; 3] = ["1 of 3: [TOKEN]", "2 of 3: ${workflow.secrets.TOKEN}", "3 of 3: <b>é</b>"];

/// Its tool says two things at once and then a third, and waits for a permit after each time.
async fn start(scene: &Scene, permits: &Arc<Semaphore>) -> RunHandle {
    let permits = Arc::clone(permits);
    let work = ToolDef::from_fn("long_work", "Work.", move |(): (), ctx: ToolContext| {
        let permits = Arc::clone(&permits);
        async move {
            ctx.progress(format!("1 of 3: {}", ctx.credential("TOKEN")?.expose()));
            for note in &NOTES[1..] {
                ctx.progress(*note);
                permits.acquire().await?.forget();
            }
            Ok(())
        }
    });
    let worker = member(scene, "worker", [Reply::call("long_work", json!({})), done()])
        .tool(work.with_credentials(["TOKEN"]));
    scene.runtime.start(&pipeline(scene, [worker]).build().unwrap(), "go").await.unwrap()
}

#[tokio::test]
async fn it_comes_between_the_call_and_its_result_once_even_to_a_reader_who_keeps_reconnecting() {
    for reconnects in [false, true] {
        let (scene, permits) = (Scene::new([]), Arc::new(Semaphore::new(0)));
        let handle = start(&scene, &permits).await;
        let (mut events, mut lines, mut id) = (handle.events_after("").unwrap(), Vec::new(), String::new());
        loop {
            let timed = in_time(events.next()).await.unwrap();
            match timed.event {
                Event::ToolCall { call, .. } => (id, lines) = (call.id, vec!["call".to_owned()]),
                Event::Progress { agent, call_id, text, .. } => {
                    assert_eq!((agent, &call_id), (format!("{}_worker", scene.name), &id));
                    permits.add_permits(usize::from(text != NOTES[0]));
                    lines.push(text);
                }
                Event::ToolResult { .. } => lines.push("result".to_owned()),
                Event::Ended(_) => break,
                _ => {}
            }
            if reconnects {
                events = handle.events_after(&timed.position).unwrap();
            }
        }
        assert_eq!(lines, [&["call"][..], &NOTES, &["result"]].concat());
        assert!(!in_time(handle.events().any(async |event| matches!(event, Event::Progress { .. }))).await);
    }
}
