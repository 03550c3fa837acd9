//! Which process serves a call: external and stateful tools.

use std::process::Stdio;

use conductor_ai::{Agent, ToolDef, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Health};
use conductor_ai_tests::{
    Scene, TOKEN, assert_mentions, done, eventually, get, in_time, model, scripted, server, value,
};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::guardrails::serve_elsewhere;
use crate::state::show_state;

/// Double a number.
#[tool(external)]
pub fn work(n: u64) -> u64;

/// The same as a local tool, to deploy. Only its name and schema count: the worker process has the body.
pub fn hosted_work() -> ToolDef {
    ToolDef::from_blocking_fn("work", "Double.", |_: Value, _| Ok(()))
        .with_input_schema(work::tool().input_schema().clone())
}

/// The worker process, whose calls take `milliseconds`.
pub fn worker_command(url: &str, domain: &str, milliseconds: u64) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_worker"));
    command.arg(domain).env("CONDUCTOR_SERVER_URL", url).env("WORK_MILLISECONDS", milliseconds.to_string());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

/// Starts that, and waits until it has polled.
pub async fn worker_process(url: &str, domain: &str, milliseconds: u64) -> Child {
    let child = worker_command(url, domain, milliseconds).spawn().unwrap();
    let has_polled = |polls: Value| polls.as_array().unwrap().iter().any(|poll| poll["domain"] == domain);
    eventually(async || has_polled(get("tasks/queue/polldata?taskType=work").await)).await;
    child
}

#[tokio::test]
async fn p11_an_external_tool_is_served_by_another_process() {
    let scene = Scene::calling("work", json!({"n": 21}));
    let _worker = worker_process(&server().url(), &scene.name, 0).await;
    let agent = scene.agent().tool(work::tool()).build().unwrap();
    in_time(scene.runtime.client().run(&agent, "go")).await.unwrap();
    assert_eq!(
        (&*scene.last_request().tools[0].description, scene.results()),
        ("Double a number.", vec![value(42)])
    );
}

/// Pay.
#[tool(external, credentials = ["TOKEN"])]
fn foreign(method: String, memo: String, tip: Option<u8>);

#[tokio::test]
async fn p11_a_worker_in_any_language_gets_plain_arguments_state_and_secrets() {
    let call = Reply::call("foreign", json!({"method_": "card", "memo": "[1]", "tip": null}));
    let scene = Scene::new([call, Reply::call("show_state", json!({})), done()]);
    serve_elsewhere("foreign", &scene.name, |task| {
        let mut arguments = task["inputData"].as_object().unwrap().clone();
        let count = arguments["_agent_state"]["count"].as_u64().unwrap();
        arguments.retain(|key, _| !key.starts_with("_agent_"));
        json!({"got": arguments, "secret": task["runtimeMetadata"]["TOKEN"] == TOKEN, "_state_updates": {"count": count + 1}})
    })
    .await;
    let input = conductor_ai_runtime::RunInput::new("go").state("count", 1);
    scene.try_run(scene.agent().tools([foreign::tool(), show_state::tool()]), input).await.unwrap();
    assert_eq!(
        scene.results(),
        [value(json!({"got": {"method": "card", "memo": "[1]"}, "secret": true})), value(r#"{"count":2}"#)]
    );
}

#[tokio::test]
async fn p12_stateful_calls_reach_the_process_that_started_the_run() {
    let scene = Scene::new([]);
    let child = format!("{}_child", scene.name);
    let (name, parent) = (child.clone(), scene.name.clone());
    model().respond_with(&child, |request| match request.tool_results().as_slice() {
        [] => Reply::call("whose", json!({})),
        results => Reply::text(json!(results).to_string()),
    });
    model().respond_with(&parent, move |request| match request.tool_results().as_slice() {
        [] => Reply::call("whose", json!({}))
            .and_call(&name, json!({"request": "ask"}))
            .and_call("whose", json!({})),
        results => Reply::text(json!(results).to_string()),
    });
    let agent = |owner: &'static str, by_tool: bool| {
        let whose = ToolDef::from_blocking_fn("whose", "Say whose.", move |(): (), _| Ok(owner));
        let whose = if by_tool { whose.with_stateful() } else { whose };
        let child = Agent::builder(&child)
            .model(scripted(format!("openai/{child}")))
            .tool(whose.clone())
            .build()
            .unwrap();
        let parent = scene.agent().tools([whose, ToolDef::agent(&child)]);
        if by_tool { parent } else { parent.stateful() }.build().unwrap()
    };

    // Two of them share a runtime, which could not serve one name in two ways otherwise.
    let other = AgentRuntime::new(scene.config()).unwrap();
    let runs = [(&scene.runtime, "ann", true), (&scene.runtime, "bob", true), (&other, "cy", false)].map(
        async |(runtime, owner, by_tool)| {
            let result = in_time(runtime.run(&agent(owner, by_tool), "go")).await.unwrap();
            assert_eq!(result.text().matches(owner).count(), 3, "{}", result.text());
        },
    );
    futures_util::future::join_all(runs).await;
    eventually(async || [scene.runtime.health(), other.health()] == [Health::Idle; 2]).await;

    let unasked = other.start(&agent("di", true), "go").await.unwrap();
    eventually(async || other.health() == Health::Idle).await;
    assert_eq!(unasked.status().await.unwrap(), conductor_ai_runtime::Status::Ended);

    let error = scene.runtime.serve([&agent("di", true)], std::future::pending::<()>()).await.unwrap_err();
    assert_mentions(&error, "is stateful");
    assert_eq!(
        other.client().start_deployed(&scene.name, "go").await.unwrap_err().kind(),
        ErrorKind::NotServed
    );
}

#[tokio::test]
async fn p12_a_stateful_run_still_reaches_an_external_tool() {
    let scene = Scene::calling("undomained", json!({})).configured(|config| config.domain(""));
    serve_elsewhere("undomained", "", |_| json!({"result": "reached"})).await;
    scene.run(scene.agent().stateful().tool(ToolDef::external("undomained", "Do."))).await;
    assert_eq!(scene.results(), [value("reached")]);
}
