//! What another program can do with one of our agents through Conductor's own routes.

use std::time::Duration;

use conductor_ai::OnDeadline;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, Status};
use conductor_ai_tests::{
    Scene, assert_mentions, done, eventually, get, in_time, post, server, until_shown, value, web,
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::steering::Gate;
use crate::tools::echo;

const TEXT: &str = "${workflow.input} and {\"a\": 1}";

/// Starts the scene's agent by its name, with the further fields of `request`.
pub async fn start(scene: &Scene, mut request: Value) -> String {
    (request["name"], request["prompt"], request["runId"]) =
        (json!(scene.name), json!(TEXT), json!(scene.name));
    let started: Value = serde_json::from_str(&post("agent/start", &request).await).unwrap();
    started["executionId"].as_str().unwrap().to_owned()
}

/// The task that stands for the run's wait, once the server has it.
pub async fn shown_wait(id: &str) -> Value {
    let open = async || {
        let tasks = get(&format!("workflow/{id}")).await["tasks"].as_array().unwrap().clone();
        tasks.into_iter().find(|task| task["taskType"] == "HUMAN" && task["status"] == "IN_PROGRESS")
    };
    eventually(async || open().await.is_some()).await;
    open().await.unwrap()
}

async fn send(method: Method, path: String) {
    let request = web::client().request(method, format!("{}/{path}", server().url()));
    request.send().await.unwrap().error_for_status().unwrap();
}

/// That route takes no lock, so a look that the server has begun before it can store the run as it was.
pub async fn retry(id: &str) {
    eventually(async || {
        send(Method::POST, format!("workflow/{id}/retry")).await;
        send(Method::PUT, format!("workflow/decide/{id}")).await;
        get(&format!("workflow/{id}")).await["lastRetriedTime"].as_u64() > Some(0)
    })
    .await;
}

fn echoing() -> Reply {
    Reply::call("echo", json!({"text": "a"}))
}

#[tokio::test]
async fn it_starts_a_run_by_name_answers_its_waits_and_reads_its_answer() {
    let scene = Scene::new([echoing(), Reply::text(TEXT), echoing()]);
    let agent = scene.agent().tool(echo::tool().with_approval_required()).build().unwrap();
    let answering = async |answer: Value, status| {
        let id = start(&scene, json!({})).await;
        assert_eq!(shown_wait(&id).await["inputData"]["tool_calls"][0]["inputParameters"]["text"], "a");
        assert_eq!(get(&format!("agent/{id}/status")).await["isWaiting"], true);
        post(&format!("agent/{id}/respond"), &answer).await;
        (until_shown(&id, status).await, scene.runtime.handle(id).result().await)
    };
    let both = async {
        let (shown, result) = answering(json!({"approved": true}), "COMPLETED").await;
        assert_eq!((&shown["output"]["result"], scene.last_request().prompt()), (&json!(TEXT), TEXT));
        assert_eq!(result.unwrap().tool_calls()[0].result, value("a"));

        let (shown, result) = answering(json!({"approved": false, "reason": "Not now."}), "FAILED").await;
        assert_mentions(&shown["reasonForIncompletion"], "Not now.");
        assert_eq!(result.unwrap_err().outcome(), Some(&Outcome::Rejected));
    };
    scene.serving(&agent, both).await;
}

#[tokio::test]
async fn it_pauses_resumes_cancels_and_retries_a_run() {
    let waiting = || Reply::call("routed", json!({}));
    let (scene, gate) = (Scene::new([waiting(), waiting(), done()]), Gate::new());
    let agent = scene.agent().tool(gate.tool("routed")).build().unwrap();
    let steering = async {
        let id = start(&scene, json!({})).await;
        let handle = scene.runtime.handle(&id);
        gate.entered(1).await;
        send(Method::PUT, format!("workflow/{id}/pause")).await;
        eventually(async || handle.status().await.unwrap() == Status::Paused).await;
        gate.open();
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(scene.requests().len(), 1);

        send(Method::PUT, format!("workflow/{id}/resume")).await;
        gate.entered(2).await;
        send(Method::DELETE, format!("agent/{id}/cancel?reason=enough")).await;
        eventually(async || gate.log.entries().contains(&"cancelled")).await;
        let error = handle.result().await.unwrap_err();
        assert_eq!((error.outcome(), error.reason()), (Some(&Outcome::Cancelled), Some("enough")));

        gate.open();
        retry(&id).await;
        assert_eq!(until_shown(&id, "COMPLETED").await["output"]["result"], "done");
    };
    scene.serving(&agent, steering).await;
    assert_eq!((scene.results(), scene.requests().len()), (vec![value("through"); 2], 3));
}

#[tokio::test]
async fn its_workflow_has_one_of_our_agents_as_a_member() {
    let scene = Scene::new([echoing(), done()]);
    let member = json!({
        "type": "SUB_WORKFLOW",
        "name": "member",
        "taskReferenceName": "member",
        "subWorkflowParam": {"name": scene.name},
        "inputParameters": {"prompt": "go"},
    });
    let output = json!({"result": "${member.output.result}"});
    let team = json!({"name": "team", "version": 1, "schemaVersion": 2, "tasks": [member], "outputParameters": output});
    let start = json!({"name": "team", "workflowDef": team, "taskToDomain": {format!("{}--run", scene.name): scene.name}});
    let running = async { until_shown(&post("workflow", &start).await, "COMPLETED").await };
    let shown = scene.serving(&scene.agent().tool(echo::tool()).build().unwrap(), running).await;
    assert_eq!((&shown["output"]["result"], scene.results()), (&json!("done"), vec![value("a")]));
}

#[tokio::test]
async fn a_waits_deadline_is_kept_though_nobody_follows_the_run() {
    let scene = Scene::new([echoing(), done()]);
    let agent = scene.agent().tool(echo::tool().with_approval_required());
    let agent = agent.wait_deadline(Duration::from_secs(7), OnDeadline::Approve).build().unwrap();
    scene.serving(&agent, async { until_shown(&start(&scene, json!({})).await, "COMPLETED").await }).await;
    assert_eq!(scene.results(), [value("a")]);
}

#[tokio::test]
async fn an_end_that_the_server_makes_by_mistake_is_undone() {
    let scene = Scene::new([echoing(), done()]);
    let (handle, wait) = scene.run_to_wait(scene.agent().tool(echo::tool().with_approval_required())).await;
    // What it stores when a look of its own races with an update, which no test can time.
    let reason = "Task%201%20failed%20with%20status:%20TERMINATED%20and%20reason:%20'null'";
    send(Method::DELETE, format!("workflow/{}?reason={reason}", handle.execution_id())).await;
    wait.approve("").await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap().text(), "done");
    until_shown(handle.execution_id(), "COMPLETED").await;
}
