//! A turn that takes a shortcut does what the full turn would.

use conductor_ai::{Guardrail, TerminalError, ToolContext, ToolError, ToolResult, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, RunInput};
use conductor_ai_tests::{PROVIDERS, Scene, done, get, value};
use serde_json::{Value, json};

use crate::events::outline;
use crate::literal_text::{assert_no_secret, texts};
use crate::tools::echo;

/// The steps of each turn after the model's, without the agent's name.
async fn turns(scene: &Scene, execution_id: &str) -> Vec<String> {
    let run = get(&format!("workflow/{execution_id}")).await;
    let steps = run["tasks"].as_array().unwrap().iter().filter_map(|task| {
        let step = task["referenceTaskName"].as_str()?.split_once("__")?.0;
        Some(step.trim_start_matches(&format!("{}_", scene.name)))
    });
    steps.collect::<Vec<_>>().split(|step| *step == "llm").skip(1).map(|turn| turn.join(" ")).collect()
}

/// Return the arguments, with text that the server would fill in.
#[tool]
async fn mirror(whole: u64, method: Value, fails: bool, ctx: &ToolContext) -> Result<Value, ToolError> {
    if fails {
        return Err(TerminalError::new(texts().join(" ")).into());
    }
    ctx.state().set("kept", (texts(), whole, 1.0))?;
    ctx.state().remove("old");
    Ok(json!([texts(), whole, method, ctx.session_id()]))
}

#[tokio::test]
async fn a_lone_call_gets_and_gives_the_same_as_one_of_two() {
    for provider in PROVIDERS {
        let method =
            json!({"method": format!("é $ {}", texts()[5].replace("${", "")), "list": [-0.5, null, {}]});
        let arguments = |fails| json!({"whole": 9_007_199_254_740_993_u64, "method_": method.to_string(), "fails": fails});
        let call = |fails| Reply::call("mirror", arguments(fails));
        let scene = Scene::on(
            provider,
            [call(false), call(true), call(false).and_call("mirror", arguments(true)), done()],
        );
        let input = RunInput::new("go").state("old", 1).session_id(texts()[0]);
        let result = scene.try_run(scene.agent().tool(mirror::tool()), input).await.unwrap();

        let results = scene.results();
        let expected = [
            value(json!([texts(), 9_007_199_254_740_993_u64, method, texts()[0]])),
            ToolResult::Error(texts().join(" ")),
        ];
        assert_eq!((&results[..2], &results[2..]), (&expected[..], &expected[..]), "{provider}");
        assert_eq!(
            result.state().get::<Value>("kept").unwrap(),
            Some(json!([texts(), 9_007_199_254_740_993_u64, 1.0]))
        );
        assert_eq!(result.state().get::<Value>("old").unwrap(), None);
        assert_no_secret(&scene, result.execution_id()).await;
        let turns = turns(&scene, result.execution_id()).await;
        assert_eq!(turns[..2], ["shortcut lone_call_0 settle"; 2]);
        assert!(turns[2].contains("fork_join"), "{turns:?}");
        assert_eq!(turns[3], "shortcut settle");
    }
}

#[tokio::test]
async fn only_a_turn_that_needs_no_other_step_takes_one() {
    let say = |tool, text| Reply::call(tool, json!({"text": text}));
    let scene = Scene::on_server([
        say("echo", "${x}"),
        say("guarded", "secret"),
        say("unknown", "a"),
        say("echo", "a"),
        Reply::text("secret"),
    ]);
    let hidden = || Guardrail::deny_pattern("hidden", "secret").replace_with("?");
    let guarded = echo::tool().with_name("guarded").with_output_guardrail(hidden());
    let result = scene.run(scene.agent().tools([guarded, echo::tool()]).output_guardrail(hidden())).await;

    let is_full: Vec<_> =
        turns(&scene, result.execution_id()).await.iter().map(|turn| turn.contains("reply")).collect();
    assert_eq!(is_full, [true, true, true, false, true]);
    assert_eq!((&scene.results()[..2], result.text()), (&[value("${x}"), value("?")][..], "?"));
}

#[tokio::test]
async fn a_lone_call_has_its_events_and_one_that_is_cut_off_does_not_run() {
    let scene = Scene::new([Reply::call("echo", json!({"text": "a"})), done()]);
    let agent = scene.agent().tool(echo::tool()).build().unwrap();
    let handle = scene.runtime.start(&agent, "go").await.unwrap();
    assert_eq!(
        outline(&handle, &scene).await,
        [
            "a thinks",
            r#"a calls echo {"text":"a"}"#,
            r#"a gets {"value":"a"}"#,
            "a thinks",
            r#"ended Ok("done")"#
        ]
    );

    // For the other providers, the server reports any reply with a call as whole.
    let scene = Scene::server_of("ollama", [Reply::call("echo", json!({"text": "a"})).cut_off()]);
    let error = scene.try_run(scene.agent().tool(echo::tool()), "go").await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::CutOff));
    assert_eq!(
        turns(&scene, error.execution_id().unwrap()).await,
        ["shortcut llm_recover reply tool_router settle"]
    );
}
