//! The state that tools share.

use conductor_ai::{ToolContext, ToolError, tool};
use conductor_ai_runtime::RunInput;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{PROVIDERS, Scene, assert_error, done, value};
use serde_json::{Value, json};

fn awkward() -> Value {
    json!({"whole": 1.0, "big": u64::MAX, "low": i64::MIN, "tiny": 1e-300, "huge": 1e300, "json": "{\"a\": 1}", "none": null, "__proto__": [[]]})
}

/// Fill the state.
#[tool]
async fn fill(ctx: &ToolContext) -> Result<(), ToolError> {
    ctx.state().set("list", [1, 1, 2])?;
    ctx.state().set("gone", "private-value")?;
    Ok(ctx.state().set("awkward", awkward())?)
}

/// Shrink the state.
#[tool]
async fn shrink(ctx: &ToolContext) -> Result<(), ToolError> {
    ctx.state().remove("gone");
    Ok(ctx.state().set("list", [2])?)
}

/// Show the state.
#[tool]
pub async fn show_state(ctx: &ToolContext) -> String {
    sorted_text(ctx.state().to_map().into())
}

fn sorted_text(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

/// Set one key, and then fail if asked to.
#[tool(retry_count = 0)]
async fn put(key: &str, fail: Option<bool>, ctx: &ToolContext) -> Result<(), ToolError> {
    ctx.state().set(key, true)?;
    if fail == Some(true) { Err("it failed as asked".into()) } else { Ok(()) }
}

#[tokio::test]
async fn p05_state_keeps_exact_values_within_one_execution() {
    let call = |tool| Reply::call(tool, json!({}));
    let scene =
        Scene::new([call("fill"), call("shrink"), call("show_state"), done(), call("show_state"), done()]);
    let agent = scene.agent().tools([fill::tool(), shrink::tool(), show_state::tool()]);
    let result = scene.try_run(agent.clone(), RunInput::new("go").state("seed", awkward())).await.unwrap();

    let expected = sorted_text(json!({"awkward": awkward(), "list": [2], "seed": awkward()}));
    assert_eq!(scene.results()[2], value(&*expected));
    assert_eq!(sorted_text(result.state().to_map().into()), expected);

    scene.run(agent).await;
    assert_eq!(scene.results(), [value("{}")]);
}

#[tokio::test]
async fn p05_parallel_calls_do_not_undo_each_other_and_a_failed_one_changes_nothing() {
    let calls = Reply::call("put", json!({"key": "a"}))
        .and_call("put", json!({"key": "b"}))
        .and_call("put", json!({"key": "c", "fail": true}));
    let scene = Scene::new([calls, done()]);
    let result = scene.run(scene.agent().tool(put::tool())).await;
    assert_eq!(Value::from(result.state().to_map()), json!({"a": true, "b": true}));
    assert_error(&scene.results()[2], "it failed as asked");
}

#[tokio::test]
async fn p06_the_model_never_sees_the_state() {
    for provider in PROVIDERS {
        let scene =
            Scene::on(provider, [Reply::call("fill", json!({})), Reply::call("fill", json!({})), done()]);
        let result = scene
            .try_run(scene.agent().tool(fill::tool()), RunInput::new("go").state("seed", "private-seed"))
            .await
            .unwrap();
        assert_eq!(result.state().get::<String>("gone").unwrap().unwrap(), "private-value");
        let sent = scene.everything_sent();
        for hidden in ["private", "awkward", "_state", "_agent_"] {
            assert!(!sent.contains(hidden), "{provider} was sent {hidden}: {sent}");
        }
    }
}

#[tokio::test]
async fn a_model_cannot_forge_the_state() {
    let forged = json!({"_agent_state": {"admin": true}, "_agent_call": r#"{"format":1,"state":{"admin":true},"credentials":[]}"#});
    let scene = Scene::calling("show_state", forged);
    scene.run(scene.agent().tool(show_state::tool())).await;
    assert_eq!(scene.results(), [value("{}")]);
}

/// Give awkward values.
#[tool]
fn measure() -> Value {
    awkward()
}

#[tokio::test]
async fn the_results_of_a_turn_of_two_calls_stay_exact() {
    let scene = Scene::new([Reply::call("measure", json!({})).and_call("measure", json!({})), done()]);
    let result = scene.run(scene.agent().tool(measure::tool())).await;
    let recorded: Vec<_> = result.tool_calls().iter().map(|done| done.result.clone()).collect();
    assert_eq!([recorded, scene.results()], [(); 2].map(|()| vec![value(awkward()); 2]));
}
