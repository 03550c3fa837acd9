//! The stream of a run's events.

use axum::body::Body;
use axum::response::Response;
use conductor_ai::{Http, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, Config, ErrorKind, Event, RunHandle};
use conductor_ai_tests::web::{Passing, endpoint, proxy};
use conductor_ai_tests::{Scene, done, in_time, model};
use futures_util::StreamExt;
use serde_json::json;

use crate::agent_tools::member;
use crate::tools::echo;

/// Says yes to every wait.
pub async fn outline(handle: &RunHandle, scene: &Scene) -> Vec<String> {
    let is_live = |event: &Event| matches!(event, Event::Text { .. } | Event::Discard { .. });
    let lines =
        handle.events().filter(|event| std::future::ready(!is_live(event))).then(async |event| match event {
            Event::ModelCall { agent, .. } => format!("{agent} thinks"),
            Event::ToolCall { agent, call, .. } => format!("{agent} calls {} {}", call.name, call.arguments),
            Event::ToolResult { agent, call, .. } => format!("{agent} gets {}", json!(call.result)),
            Event::Waiting(wait) => wait.approve("").await.map(|()| wait.to_string()).unwrap(),
            Event::Ended(result) => {
                format!(
                    "ended {:?}",
                    result.map(|result| result.text().to_owned()).map_err(|error| error.kind())
                )
            }
            other => panic!("{other:?}"),
        });
    in_time(lines.map(|line| line.replace(&scene.name, "a")).collect()).await
}

#[tokio::test]
async fn events_are_typed_complete_and_unrepeated_whatever_the_connection_does() {
    // Each connection repeats an event, sends one of an unknown kind and a false end, and breaks.
    let unreliable = proxy(async |request: Passing| {
        let frames = "id:1\nevent:thinking\ndata:{}\n\nid:1\nevent:novelty\ndata:?\n\nevent:done\ndata:{}\n\nevent:err";
        if request.is_to("/stream/") { Response::new(Body::from(frames)) } else { request.forward().await }
    });
    for url in [conductor_ai_tests::server().url(), unreliable.await] {
        let scene = Scene::new([]);
        let child = member(&scene, "child", [Reply::call("echo", json!({"text": "hi"})), done()]);
        let child = child.tool(echo::tool().with_approval_required()).build().unwrap();
        let get = ToolDef::http("get", "Get.", Http::get(endpoint(json!(1)).await.0));
        model().script(
            &scene.name,
            [Reply::call("get", json!({})), Reply::call(child.name(), json!({"request": "go"})), done()],
        );
        let agent = scene
            .agent()
            .tools([get, ToolDef::agent(&child)])
            .on_model_end(async |_, _| Ok(None))
            .build()
            .unwrap();
        let started = scene.runtime.start(&agent, "go").await.unwrap();
        let handle = AgentClient::new(Config::new(url)).unwrap().handle(started.execution_id());

        let expected = [
            "a thinks",
            "a calls get {}",
            r#"a gets {"value":{"body":1,"status":200}}"#,
            "a thinks",
            r#"a calls a_child {"request":"go"}"#,
            "a_child thinks",
            "the wait for approval of `echo`",
            r#"a_child calls echo {"text":"hi"}"#,
            r#"a_child gets {"value":"hi"}"#,
            "a_child thinks",
            r#"a gets {"value":"done"}"#,
            "a thinks",
            r#"ended Ok("done")"#,
        ];
        assert_eq!(outline(&handle, &scene).await, expected);
        assert_eq!(outline(&handle, &scene).await, [&expected[..6], &expected[7..]].concat());
    }
}

#[tokio::test]
async fn the_stream_ends_with_the_true_outcome() {
    let scene = Scene::new([Reply::text("The first ha").cut_off()]);
    let handle = scene.runtime.start(&scene.agent().build().unwrap(), "go").await.unwrap();
    assert_eq!(outline(&handle, &scene).await.last().unwrap(), &format!("ended Err({:?})", ErrorKind::Run));
    assert_eq!(
        outline(&scene.runtime.handle("0-0"), &scene).await,
        [format!("ended Err({:?})", ErrorKind::NotFound)]
    );
}
