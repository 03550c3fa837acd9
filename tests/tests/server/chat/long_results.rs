//! A result that is too long for the model.

use std::sync::Arc;
use std::time::Duration;

use conductor_ai::{Condition, Guardrail, Plan, Planner, Strategy, ToolCall, ToolDef, ToolResult};
use conductor_ai_runtime::RunInput;
use conductor_ai_runtime::dev::{ModelRequest, Recording, Reply};
use conductor_ai_tests::{
    Log, Scene, Stage, assert_error, assert_mentions, done, in_time, model, plain_tool, stored, value,
};
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::chat;

const READ: &str = "read_long_result";

/// Of 612 KB, with a key in the middle.
fn log() -> String {
    let lines = "test é ${x} \0 ... ok\r\n".repeat(13_300);
    format!("first\n{lines}FAILED with sk-123456\n{lines}last")
}

fn returning(result: impl Into<Value>) -> ToolDef {
    let result = result.into();
    plain_tool("log", move |_| std::future::ready(Ok(result.clone())))
}

fn id_in(request: &ModelRequest) -> String {
    json!(request.tool_results()[0]).to_string().split_once("with the id ").unwrap().1[..16].to_owned()
}

/// Calls the tool, and searches its result.
fn searching(request: &ModelRequest) -> Reply {
    match request.tool_results()[..] {
        [] => Reply::call("log", json!({})),
        [_] => Reply::call(READ, json!({"id": id_in(request), "pattern": "^FAILED"})),
        _ => done(),
    }
}

#[tokio::test]
async fn the_model_gets_the_start_and_the_end_and_reads_on_while_hooks_and_guardrails_get_all() {
    let (scene, seen) = (Scene::new([]), Log::<ToolResult>::default());
    model().respond_with(scene.script(), searching);
    let (keys, hooked) = (Guardrail::deny_pattern("keys", r"sk-\d+").replace_with("[key]"), seen.clone());
    let agent = scene.agent().tool(returning(json!({"code": 1, "log": log()})).with_output_guardrail(keys));
    let agent = agent.on_tool_end(move |done, _| {
        hooked.push(done.result);
        std::future::ready(Ok(None))
    });
    let result = scene.run(agent).await;

    assert!(seen.entries()[0] == value(json!({"code": 1, "log": log()})));
    let (requests, offset) = (scene.requests(), log().find("FAILED").unwrap());
    let offered = |request: &ModelRequest| request.tools.iter().any(|tool| tool.name == READ);
    assert_eq!(requests.iter().map(offered).collect::<Vec<_>>(), [false, true, true]);
    let ToolResult::Value(shown) = &result.tool_calls()[0].result else { panic!() };
    let text = shown["log"].as_str().unwrap();
    assert!(
        shown["code"] == 1
            && text.starts_with("first\n")
            && text.ends_with("ok\r\nlast")
            && text.len() < 34_000
    );
    assert_eq!(result.tool_calls()[1].result, value(format!("{offset}: FAILED with [key]\n")));
    let whole =
        scene.runtime.handle(result.execution_id()).whole_result(&result.tool_calls()[0].result).await;
    assert!(whole.unwrap() == value(json!({"code": 1, "log": log().replace("sk-123456", "[key]")})));
}

#[tokio::test]
async fn a_later_run_a_fork_and_a_replay_read_it_and_a_stranger_does_not() {
    let test = Stage::default();
    let (agent, runtime) = (test.agent("clerk", []).tool(returning(log())).build().unwrap(), test.runtime());
    test.scripted().respond_with("clerk", |request| match request.messages.last().unwrap().text() {
        Some("Read on.") => Reply::call(READ, json!({"id": id_in(request), "offset": log().len() - 6})),
        _ => searching(request),
    });
    let first = runtime.run(&agent, chat("Test it.")).await.unwrap();
    assert!(stored(first.execution_id()).await.len() < log().len() / 2);
    let later = runtime.run(&agent, chat("Read on.")).await.unwrap();
    assert_eq!(later.tool_calls()[0].result, value(format!("\r\nlast\n[It ends at {}.]", log().len())));
    let stranger = runtime.run(&agent, RunInput::new("Read on.").history(first.messages())).await.unwrap();
    assert_error(&stranger.tool_calls()[0].result, "No result with the id");

    let recording = Recording::of(&runtime.handle(first.execution_id())).await.unwrap();
    assert_eq!(recording.replay(&agent, test.config()).await.unwrap().tool_calls(), first.tool_calls());
    let fork = runtime.fork(&agent, first.execution_id(), &first.tool_calls()[1].call.id).await.unwrap();
    let whole = fork.result().await.unwrap();
    assert_mentions(&json!(whole.tool_calls()[0].result), "FAILED with sk-123456");
    runtime.client().conversation(agent.name(), "chat").delete().await.unwrap();
    assert!(fork.whole_result(&first.tool_calls()[0].result).await.unwrap() == value(log()));
}

#[tokio::test]
async fn so_it_is_with_many_rows_and_with_an_agents_answer() {
    let test = Stage::default();
    let writer =
        test.agent("log", [Reply::text(format!("{0}\nFAILED\n{0}", "a".repeat(150_000)))]).build().unwrap();
    let rows: Value = (0..30_000).map(|n| json!({"n": n})).collect();
    for (tool, arguments, pattern, found) in [
        (returning(rows), json!({}), r#""n":15000\b"#, r#"{"n":15000}"#),
        (ToolDef::agent(&writer).with_name("log"), json!({"request": "Write."}), "^FAILED", "150001: FAILED"),
    ] {
        let agent = test.agent("clerk", []).tool(tool).build().unwrap();
        test.scripted().respond_with("clerk", move |request| match request.tool_results()[..] {
            [] => Reply::call("log", arguments.clone()),
            [_] => Reply::call(READ, json!({"id": id_in(request), "pattern": pattern})),
            _ => done(),
        });
        let result = test.runtime().run(&agent, "go").await.unwrap();
        let ToolResult::Value(Value::String(lines)) = &result.tool_calls()[1].result else {
            panic!("{result}")
        };
        assert_mentions(lines, found);
    }
}

#[tokio::test]
async fn a_condition_sees_all_of_it_and_a_plan_does_not_pass_on_a_part() {
    let test = Stage::default();
    let agent = test.agent("clerk", [Reply::call("log", json!({}))]).tool(returning(log()));
    let agent = agent.until(Condition::tool_result("log", "failed with")).build().unwrap();
    assert_mentions(&test.runtime().run(&agent, "go").await.unwrap().text(), "bytes are left out here");

    let planner = test.agent("planner", []).build().unwrap();
    let team =
        test.team("team").agents([planner.clone()], Strategy::plan_execute(Planner::new(planner.name())));
    let team = team.tools([returning(log()), crate::tools::echo::tool()]).build().unwrap();
    let plan = Plan::new().then(ToolCall::new("a", "log", json!({}))).then(ToolCall::new(
        "b",
        "echo",
        json!({"text": Plan::result("a")}),
    ));
    let error = test.runtime().run(&team, RunInput::new("go").plan(plan)).await.unwrap_err();
    assert_mentions(&error, "the result at `a` is too long to be passed on");
}

#[tokio::test]
async fn of_a_dozen_runs_only_as_many_hold_their_results_at_once_as_the_memory_allows() {
    let scene = Scene::new([]).configured(|config| config.file_memory(3 * log().len()));
    model().respond_with(scene.script(), |request| {
        if request.tool_results().is_empty() { Reply::call("log", json!({})) } else { done() }
    });
    let (holders, counts) = (Arc::new(()), Log::<usize>::default());
    let counted = counts.clone();
    let agent = scene.agent().tool(returning(log())).on_tool_end(move |_, _| {
        let holding = Arc::clone(&holders);
        counted.push(Arc::strong_count(&holders) - 1);
        tokio::time::sleep(Duration::from_millis(100)).map(move |()| Ok(None).inspect(|_| drop(holding)))
    });
    let agent = agent.build().unwrap();
    in_time(try_join_all((0..12).map(|_| scene.runtime.run(&agent, "go")))).await.unwrap();
    assert_eq!((counts.entries().len(), counts.entries().into_iter().max() <= Some(3)), (12, true));
}
