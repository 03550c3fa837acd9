//! Only an answer is a success.

use std::time::Duration;

use conductor_ai::ToolDef;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, Outcome, RunInput};
use conductor_ai_tests::{PROVIDERS, Scene, as_it_arrives, assert_mentions, done, in_time, model, post};
use serde_json::{Value, json};

use crate::tools::echo;

#[tokio::test]
async fn the_turn_limit_is_an_error_with_what_happened_so_far() {
    let scene = Scene::new([]);
    model().respond_with(&scene.name, |_| Reply::call("echo", json!({"text": "again"})).usage(5, 1));
    let input = RunInput::new("go").state("kept", 1);
    let error = scene.try_run(scene.agent().tool(echo::tool()).max_turns(3), input).await.unwrap_err();

    assert_eq!((error.kind(), error.outcome()), (ErrorKind::Run, Some(&Outcome::TurnLimit)));
    assert_mentions(&error, "max_turns");
    let progress = error.progress().unwrap();
    assert_eq!((progress.tool_calls().len(), progress.usage().total(), scene.requests().len()), (3, 18, 3));
    assert_eq!((progress.text(), progress.state().get("kept").unwrap()), ("", Some(1)));
    assert_eq!(error.execution_id(), Some(progress.execution_id()));
}

#[tokio::test]
async fn an_answer_on_the_last_turn_is_an_answer() {
    let scene = Scene::calling("echo", json!({"text": "a"}));
    assert_eq!(scene.run(scene.agent().tool(echo::tool()).max_turns(2)).await.text(), "done");
}

#[tokio::test]
async fn a_reply_that_is_cut_off_is_no_answer() {
    for provider in PROVIDERS {
        let scene = Scene::on(provider, [Reply::text("The first ha").cut_off()]);
        let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
        assert_eq!(error.outcome(), Some(&Outcome::CutOff), "{provider}");
    }
}

#[tokio::test]
async fn a_providers_refusal_fails_the_run_with_its_message() {
    let scene = Scene::new([]);
    model().respond_with(&scene.name, |_| Reply::error(400, "no such model"));
    let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::Failed));
    assert_mentions(&error.reason().unwrap(), "no such model");
}

#[tokio::test]
async fn an_answer_comes_back_as_text_or_json() {
    for (said, text) in [
        (r#"{"n": 9007199254740993}"#, &*as_it_arrives(r#"{"n": 9007199254740993}"#)),
        ("[1, 2]", "[1, 2]"),
        ("5", "5"),
        ("", ""),
    ] {
        let scene = Scene::new([Reply::text(said)]);
        let result = scene.run(scene.agent()).await;
        assert_eq!(result.text(), text);
        assert_eq!(result.json::<Value>().ok(), serde_json::from_str(said).ok());
    }
}

#[tokio::test]
async fn a_start_with_the_same_key_is_the_same_run() {
    let scene = Scene::new([done()]);
    let input = || RunInput::new("go").idempotency_key("order-1");
    let first = scene.try_run(scene.agent(), input()).await.unwrap();
    let second = scene.try_run(scene.agent(), input()).await.unwrap();
    assert_eq!((first.execution_id(), scene.requests().len()), (second.execution_id(), 1));
}

#[tokio::test]
async fn a_runs_own_timeout_ends_it() {
    let scene = Scene::calling("slow", json!({}));
    let slow = ToolDef::from_fn("slow", "Take a while.", async |(): (), _| {
        tokio::time::sleep(Duration::from_secs(2)).await;
        Ok(())
    });
    let error = scene
        .try_run(scene.agent().tool(slow), RunInput::new("go").timeout(Duration::from_secs(1)))
        .await
        .unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::TimedOut));
}

#[tokio::test]
async fn bad_input_and_unknown_ids_are_refused() {
    let scene = Scene::new([]);
    for (input, problem) in [
        (RunInput::new(" "), "the prompt is empty"),
        (RunInput::new("x".repeat(2 << 20)), "the prompt is over"),
        (RunInput::new("go").state("big", "x".repeat(1 << 20)), "the state's `big`"),
    ] {
        assert_mentions(&scene.try_run(scene.agent(), input).await.unwrap_err(), problem);
    }
    for id in ["00000000-0000-0000-0000-000000000000", "../secrets", ""] {
        assert_eq!(in_time(scene.runtime.handle(id).result()).await.unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[tokio::test]
async fn a_handle_to_a_workflow_that_is_no_agent_says_so() {
    let steps = json!([{"name": "nothing", "taskReferenceName": "nothing", "type": "NOOP"}]);
    let start =
        json!({"name": "billing", "workflowDef": {"name": "billing", "schemaVersion": 2, "tasks": steps}});
    let id = post("workflow", &start).await;
    let error = in_time(Scene::new([]).runtime.handle(&id).result()).await.unwrap_err();
    assert_eq!((error.kind(), error.outcome()), (ErrorKind::NotFound, None));
    assert_mentions(&error, "the workflow `billing`, which is no agent");
}

#[tokio::test]
async fn a_run_of_a_later_format_is_not_misread() {
    let record = json!({"format": 99, "history": [], "state": {}}).to_string();
    let first = json!({
        "name": "any",
        "taskReferenceName": "any",
        "type": "SWITCH",
        "evaluatorType": "value-param",
        "expression": "record",
        "inputParameters": {"record": record},
        "decisionCases": {"never": []},
    });
    let start =
        json!({"name": "later", "workflowDef": {"name": "later", "schemaVersion": 2, "tasks": [first]}});
    let error =
        in_time(Scene::new([]).runtime.handle(post("workflow", &start).await).result()).await.unwrap_err();
    assert_mentions(&error, "has format 99, and this handle reads up to 2; update conductor-ai");
}
