//! A payload that the server has moved out of its database is fetched, or is an error.

use axum::response::IntoResponse;
use axum::{Json, Router, routing};
use conductor_ai_runtime::{AgentClient, Config, ErrorKind};
use conductor_ai_tests::long::read;
use conductor_ai_tests::web::{Passing, proxy, serve};
use conductor_ai_tests::{Log, Scene, assert_mentions, eventually, get, in_time, post, server};
use futures_util::StreamExt;
use serde_json::{Value, json};

const LARGE: usize = 3_200_000;

/// A run of a workflow that the server compiled, in which another worker has returned `output` for the one call.
async fn run_with(scene: &Scene, output: &Value) -> String {
    let agent = scene.agent().tool(conductor_ai::ToolDef::external(&scene.name, "Fetch.")).build().unwrap();
    let client = AgentClient::new(server().config()).unwrap();
    conductor_ai_tests::deploy_as_another_sdk(&agent).await;
    let id = client.start_deployed(&scene.name, "go").await.unwrap().execution_id().to_owned();
    let mut task = Value::Null;
    eventually(async || {
        task = get(&format!("tasks/poll/batch/{}", scene.name)).await[0].clone();
        !task.is_null()
    })
    .await;
    post("tasks", &json!({"workflowInstanceId": id, "taskId": task["taskId"], "status": "COMPLETED", "outputData": output})).await;
    eventually(async || get(&format!("agent/{id}/status")).await["status"] != "RUNNING").await;
    id
}

#[tokio::test]
async fn a_moved_output_is_an_error_unless_the_server_offers_it() {
    let scene = Scene::on_server([]);
    let replies =
        [conductor_ai_runtime::dev::Reply::call(&scene.name, json!({})), conductor_ai_tests::done()];
    conductor_ai_tests::model().script(scene.script(), replies);
    let output = json!({"result": "small", "padding": "x".repeat(LARGE)});
    let handle = scene.runtime.handle(run_with(&scene, &output).await);

    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!((error.kind(), error.execution_id()), (ErrorKind::Server, Some(handle.execution_id())));
    assert_mentions(&error, "moved it to its payload storage, for which it offers no URL");
    let last = in_time(handle.events().collect::<Vec<_>>()).await.pop();
    assert!(
        matches!(last, Some(conductor_ai_runtime::Event::Ended(Err(error))) if error.to_string().contains("payload storage"))
    );

    // The stock storage has no URLs, so a stand-in has what it has been given.
    let tokens = Log::<bool>::default();
    let seen = tokens.clone();
    let stored = async move |headers: axum::http::HeaderMap| {
        seen.push(headers.contains_key("x-token"));
        Json(output)
    };
    let storage = serve(Router::new().route("/payload", routing::get(stored))).await;
    let url = proxy(move |request: Passing| {
        let uri = format!("{storage}/payload");
        async move {
            if request.is_to("externalstoragelocation") {
                Json(json!({"uri": uri})).into_response()
            } else {
                request.forward().await
            }
        }
    });
    let config = Config::new(url.await).token_source("x-token", async || Ok("dummy".to_owned()));
    let ended = in_time(AgentClient::new(config).unwrap().handle(handle.execution_id()).result()).await;
    let result = ended.unwrap_or_else(|error| error.progress().unwrap_or_else(|| panic!("{error}")).clone());
    assert_eq!(result.tool_calls()[0].result, conductor_ai_tests::value("small"));
    assert!(!tokens.entries().is_empty() && !tokens.entries().contains(&true));
}

#[tokio::test]
async fn a_tool_whose_input_has_been_moved_does_not_run_without_it() {
    let scene = Scene::on_server([]);
    let agent = scene.agent().tool(read::tool()).build().unwrap();
    let step = json!({"name": "read", "taskReferenceName": "call", "type": "SIMPLE", "inputParameters": {"padding": "${workflow.input.text}"}});
    let start = json!({
        "name": "moved",
        "input": {"text": "x".repeat(LARGE)},
        "taskToDomain": {"read": scene.name},
        "workflowDef": {"name": "moved", "version": 1, "schemaVersion": 2, "tasks": [step]},
    });
    scene.runtime.deploy(&agent).await.unwrap();
    let status = format!("agent/{}/status", post("workflow", &start).await);
    scene
        .runtime
        .serve([&agent], eventually(async || get(&status).await["status"] == "FAILED"))
        .await
        .unwrap();
    assert_mentions(
        &get(&status).await["reasonForIncompletion"],
        "the task's input is so large that the server has moved it",
    );
}
