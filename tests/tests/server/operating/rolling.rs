//! In a rolling deploy, a replica hands back what it cannot serve in full.

use std::time::Duration;

use conductor_ai::{Agent, Guardrail, ToolDef};
use conductor_ai_runtime::{AgentRuntime, Health, RunHandle, RunResult};
use conductor_ai_tests::{
    Log, Scene, assert_error, assert_mentions, by_engine, done, eventually, get, in_time, post, value,
};
use serde_json::{Value, json};

use super::{note, noting};

fn guarded(log: &Log<String>) -> ToolDef {
    note(log).with_input_guardrail(Guardrail::deny_pattern("clean", "dirty"))
}

async fn hint(handle: &RunHandle) -> String {
    handle.result_within(Duration::from_millis(50)).await.unwrap_err().to_string()
}

/// Starts a run of `new` while only `old` is served, and has a new replica join once that has said what it `lacks`.
async fn roll(scene: &Scene, old: &Agent, new: &Agent, lacks: &str) -> RunResult {
    let (replica, mut result) = (AgentRuntime::new(scene.config()).unwrap(), None);
    let rolling = async {
        eventually(async || replica.health() == Health::Serving).await;
        scene.runtime.deploy(new).await.unwrap();
        let handle = scene.runtime.client().start_deployed(&scene.name, "go").await.unwrap();
        eventually(async || hint(&handle).await.contains(by_engine(lacks, "no worker has taken it"))).await;
        result =
            Some(scene.runtime.attach(new, handle.execution_id()).await.unwrap().result().await.unwrap());
    };
    in_time(replica.serve([old], rolling)).await.unwrap();
    result.unwrap()
}

#[tokio::test]
async fn a_replica_that_lacks_a_hook_or_a_guardrail_lets_nothing_through() {
    let (scene, log) = (Scene::new([noting(&["a"]), done()]), Log::default());
    let old = scene.agent().tool(guarded(&log));
    let new = old
        .clone()
        .on_tool_start(async |_, _| Ok(Some(conductor_ai::CallOverride::Refuse("Not now.".into()))));
    let result = roll(&scene, &old.build().unwrap(), &new.build().unwrap(), "`on_tool_start` 1").await;
    assert_error(&result.tool_calls()[0].result, "Not now.");

    let scene = Scene::new([noting(&["dirty"]), done()]);
    let with_hook = |tool| scene.agent().tool(tool).on_tool_start(async |_, _| Ok(None)).build().unwrap();
    let result = roll(
        &scene,
        &with_hook(note(&log)),
        &with_hook(guarded(&log)),
        "the input guardrail `clean` of `note`",
    )
    .await;
    assert_error(&result.tool_calls()[0].result, "refused");
    assert_eq!(log.entries().len(), 0);
}

#[tokio::test]
async fn nor_does_one_that_has_fewer_hooks_on_the_messages() {
    let scene = Scene::new([done()]);
    let old = scene.agent().on_model_start(async |_, _| Ok(None));
    let new = old.clone().on_model_start(async |_, _| Ok(Some(vec![conductor_ai::Message::user("masked")])));
    roll(&scene, &old.build().unwrap(), &new.build().unwrap(), "`on_model_start` 2").await;
    assert_eq!(
        scene.requests().iter().map(|request| request.prompt().to_owned()).collect::<Vec<_>>(),
        ["masked"]
    );
}

#[tokio::test]
async fn a_call_with_a_new_parameter_is_left_to_a_replica_that_has_it() {
    for has_hook in [false, true] {
        let scene = Scene::calling("wipe", json!({"path": "a", "dry_run": true}));
        let version = |properties: Value| {
            let tool =
                ToolDef::from_blocking_fn("wipe", "Wipe.", |given: Value, _| Ok(given["dry_run"].clone()));
            let agent = scene
                .agent()
                .tool(tool.with_input_schema(json!({"type": "object", "properties": properties})));
            if has_hook { agent.on_tool_start(async |_, _| Ok(None)) } else { agent }.build().unwrap()
        };
        let old = version(json!({"path": {"type": "string"}}));
        let new = version(json!({"path": {"type": "string"}, "dry_run": {"type": "boolean"}}));
        roll(&scene, &old, &new, "it is handed back").await;
        assert_eq!(scene.results(), [value(true)]);
    }
}

#[tokio::test]
async fn a_run_of_a_newer_format_waits_for_a_newer_replica() {
    let (scene, log) = (Scene::new([]), Log::default());
    let agent = scene.agent().tool(note(&log)).build().unwrap();
    scene.runtime.deploy(&agent).await.unwrap();
    let mut newer = get(&format!("metadata/workflow/{}", scene.name)).await;
    (newer["metadata"]["conductor_ai"]["format"], newer["version"]) = (json!(99), json!(2));
    newer["metadata"]["conductor_ai"]["fingerprint"] = json!("newer");
    post("metadata/workflow", &newer).await;
    let id = crate::routes::start(&scene, json!({"version": 2})).await;
    let shift = async || get(&format!("workflow/{id}")).await["tasks"][1].clone();
    let handed_back = eventually(async || shift().await["callbackAfterSeconds"].as_u64() > Some(0));
    in_time(scene.runtime.serve([&agent], handed_back)).await.unwrap();
    assert_eq!((&shift().await["status"], scene.requests().len()), (&json!("SCHEDULED"), 0));
    assert_mentions(&in_time(scene.runtime.handle(&id).result()).await.unwrap_err(), "has format 99");
}
