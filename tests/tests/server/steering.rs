//! Signals, pausing, stopping and cancelling.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai::{Message, ToolContext, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, Config, ErrorKind, Outcome, RunHandle, RunInput, Status};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, assert_mentions, done, eventually, in_time, post, server, value};
use serde_json::json;
use tokio::sync::Semaphore;

/// A tool that says when it has begun or was cancelled, and ends when it is let through.
#[derive(Clone)]
pub struct Gate {
    pub log: Log<&'static str>,
    permits: Arc<Semaphore>,
}

impl Gate {
    pub fn new() -> Self {
        Self { log: Log::default(), permits: Arc::new(Semaphore::new(0)) }
    }

    pub fn tool(&self, name: &str) -> ToolDef {
        let gate = self.clone();
        ToolDef::from_fn(name, "Wait.", move |(): (), ctx: ToolContext| {
            let gate = gate.clone();
            async move {
                gate.log.push("began");
                tokio::select! {
                    permit = gate.permits.acquire() => permit?.forget(),
                    () = ctx.cancelled() => gate.log.push("cancelled"),
                }
                Ok("through")
            }
        })
    }

    pub fn open(&self) {
        self.permits.add_permits(1);
    }

    pub async fn entered(&self, times: usize) {
        eventually(async || self.log.entries().len() >= times).await;
    }
}

async fn in_the_gate(replies: impl IntoIterator<Item = Reply>) -> (Scene, Gate, RunHandle) {
    let (scene, gate) =
        (Scene::new([Reply::call("gate", json!({}))].into_iter().chain(replies)), Gate::new());
    let handle =
        scene.runtime.start(&scene.agent().tool(gate.tool("gate")).build().unwrap(), "go").await.unwrap();
    gate.entered(1).await;
    (scene, gate, handle)
}

#[tokio::test]
async fn signals_reach_the_model_once_and_in_order() {
    let (scene, gate, handle) = in_the_gate([Reply::call("gate", json!({})), done()]).await;
    let texts = ["first ${workflow.secrets.TOKEN}", "again", "again"];
    handle.signal(texts[0]).await.unwrap();
    handle.signal(texts[1]).await.unwrap();
    gate.open();
    gate.entered(2).await;
    handle.signal(texts[2]).await.unwrap();
    gate.open();
    in_time(handle.result()).await.unwrap();

    let sent = scene.last_request().messages;
    assert_eq!(
        sent.iter().filter_map(|message| message.text()).collect::<Vec<_>>(),
        ["go", "", texts[0], "again", "", "again"]
    );
    assert_eq!(handle.signal("late").await.unwrap_err().kind(), ErrorKind::NotRunning);
}

#[tokio::test]
async fn a_stop_lets_the_turn_finish() {
    let (scene, gate, handle) = in_the_gate([done()]).await;
    handle.stop().await.unwrap();
    gate.open();
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!(
        (error.outcome(), error.progress().unwrap().tool_calls().len(), scene.requests().len()),
        (Some(&Outcome::Stopped), 1, 1)
    );
    assert_eq!(
        (&error.progress().unwrap().tool_calls()[0].result, gate.log.entries()),
        (&value("through"), vec!["began"])
    );
}

#[tokio::test]
async fn a_paused_run_goes_on_when_it_is_resumed() {
    let (scene, gate, handle) = in_the_gate([done()]).await;
    handle.pause().await.unwrap();
    gate.open();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!((handle.status().await.unwrap(), scene.requests().len()), (Status::Paused, 1));
    handle.resume().await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap().text(), "done");
    assert_eq!(handle.status().await.unwrap(), Status::Ended);
    assert_eq!(handle.pause().await.unwrap_err().kind(), ErrorKind::NotRunning);
}

#[tokio::test]
async fn a_cancellation_ends_the_run_and_tells_its_tool() {
    let (_scene, gate, handle) = in_the_gate([]).await;
    handle.cancel("a & b?").await.unwrap();
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!((error.outcome(), error.reason()), (Some(&Outcome::Cancelled), Some("a & b?")));
    eventually(async || gate.log.entries() == ["began", "cancelled"]).await;
}

#[tokio::test]
async fn a_lost_reply_to_a_start_makes_one_run_and_a_lost_answer_is_sent_again() {
    let lost = Log::<String>::default();
    let seen = lost.clone();
    let url = proxy(move |request: Passing| {
        let path = request.parts.uri.path().to_owned();
        let is_first =
            ["/api/agent/start", "/api/tasks"].contains(&&*path) && !seen.entries().contains(&path);
        is_first.then(|| seen.push(path));
        async move {
            match is_first {
                true if request.is_to("start") => {
                    (request.forward().await, StatusCode::BAD_GATEWAY).1.into_response()
                }
                true => StatusCode::OK.into_response(),
                false => request.forward().await,
            }
        }
    });
    let scene = Scene::calling_on_server("ask", json!({"question": "?"}));
    let agent = scene.agent().tool(ToolDef::human("ask", "Ask.")).build().unwrap();
    // A deploy uses the same route.
    AgentClient::new(Config::new(server().url())).unwrap().deploy(&agent).await.unwrap();
    let handle = AgentClient::new(Config::new(url.await)).unwrap().start(&agent, "go").await.unwrap();
    in_time(handle.next_wait()).await.unwrap().unwrap().respond("yes").await.unwrap();
    in_time(handle.result()).await.unwrap();
    assert_eq!((lost.entries().len(), scene.requests().len()), (2, 2));
    assert_eq!(scene.results(), [value("yes")]);
}

#[tokio::test]
async fn media_reaches_the_model() {
    let directory = server().directory().join("worker-payload");
    std::fs::create_dir_all(&directory).unwrap();
    std::fs::write(directory.join("photo.png"), b"\x89PNG\r\n\x1a\nphoto").unwrap();
    let scene = Scene::on_server([done()]);
    scene
        .try_run(
            scene.agent(),
            RunInput::new("Look.").media(format!("file://{}/photo.png", directory.display())),
        )
        .await
        .unwrap();
    assert_mentions(&scene.everything_sent(), "data:image/png;base64,iVBORw0KGgpwaG90bw==");
}

#[tokio::test]
async fn a_signal_that_a_slow_decision_undoes_is_sent_again() {
    let (scene, gate, handle) = in_the_gate([done()]).await;
    let route = format!("agent/{}/signal", handle.execution_id());
    // The decision outlasts one wait for its lock, and then stores the variable as it has read it.
    let end_decision = async |route: &str| post(route, &json!({"message": ""})).await;
    let prods = Log::<()>::default();
    let (seen, undone) = (prods.clone(), route.clone());
    let url = proxy(move |request: Passing| {
        let prod = request.is_to("/decide/").then(|| seen.push(())).map(|()| seen.entries().len());
        let route = undone.clone();
        async move {
            match prod {
                Some(1) => tokio::time::sleep(Duration::from_millis(500)).await,
                Some(2) => drop(end_decision(&route).await),
                _ => {}
            }
            request.forward().await
        }
    });
    let sender = AgentClient::new(Config::new(url.await)).unwrap().handle(handle.execution_id());
    in_time(sender.signal("hurry")).await.unwrap();
    if prods.entries().len() < 2 {
        end_decision(&route).await;
    }

    gate.open();
    in_time(handle.result()).await.unwrap();
    assert_eq!(scene.last_request().messages.last(), Some(&Message::user("hurry")));
}
