//! Following a run does not read again what has been seen.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use axum::response::IntoResponse;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, Config, Event};
use conductor_ai_tests::long::{publish, read, reading};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{done, eventually, in_time};
use futures_util::StreamExt;
use serde_json::json;

use super::Kind;
use crate::steering::Gate;

/// A client, and how often it has been sent page 0, and how many requests it has made.
async fn counting_client() -> (AgentClient, Arc<[AtomicUsize; 2]>) {
    let counts = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let seen = Arc::clone(&counts);
    let url = proxy(move |request: Passing| {
        let counts = Arc::clone(&seen);
        async move {
            if request.is_to("/stream") || request.is_to("/decide") {
                return request.forward().await;
            }
            let (parts, body) = request.forward().await.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            counts[0].fetch_add(usize::from(String::from_utf8_lossy(&body).contains("lorem ipsum")), SeqCst);
            counts[1].fetch_add(1, SeqCst);
            (parts, body).into_response()
        }
    });
    (AgentClient::new(Config::new(url.await)).unwrap(), counts)
}

#[tokio::test]
async fn events_and_waits_read_a_result_once_however_often_they_look() {
    const GATES: usize = 6;
    let gates = std::iter::repeat_n(Reply::call("gate", json!({})), GATES);
    let replies = [reading(0, 20_000)]
        .into_iter()
        .chain(gates)
        .chain([Reply::call("publish", json!({"page": 1})), done()]);
    let (scene, gate) = (Kind::Hosted.plain_scene(replies), Gate::new());
    let agent = scene.agent().tools([read::tool(), publish::tool(), gate.tool("gate")]).build().unwrap();
    let id = scene.runtime.start(&agent, "go").await.unwrap().execution_id().to_owned();
    gate.entered(1).await;

    let ((for_events, of_events), (for_waits, of_waits)) = tokio::join!(counting_client(), counting_client());
    let events = for_events.handle(&id).events();
    let events = events
        .take_while(|event| std::future::ready(!matches!(event, Event::Waiting(_))))
        .collect::<Vec<_>>();
    let opening = async {
        for times in 1..=GATES {
            gate.entered(times).await;
            let looks = of_events[1].load(SeqCst);
            eventually(async || of_events[1].load(SeqCst) > looks + 2).await;
            tokio::time::sleep(Duration::from_millis(300)).await;
            gate.open();
        }
    };
    let waiting = for_waits.handle(&id);
    let (events, wait, ()) = in_time(async { tokio::join!(events, waiting.next_wait(), opening) }).await;
    assert_eq!(events.iter().filter(|event| matches!(event, Event::ToolResult { .. })).count(), GATES + 1);
    wait.unwrap().unwrap().reject("no").await.unwrap();
    assert_eq!([&of_events, &of_waits].map(|counts| counts[0].load(SeqCst)), [1, 1]);
    assert!(of_waits[1].load(SeqCst) > 3);
}
