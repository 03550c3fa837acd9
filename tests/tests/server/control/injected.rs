//! `#[provided]` and `#[state]` parameters, in a run.

use std::sync::Arc;

use conductor_ai::{Agent, ToolContext, ToolDef, ToolError, ToolResult, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, RunInput, RunQuery};
use conductor_ai_tests::{Log, Scene, Stage, assert_mentions, done, in_time, value};
use futures_util::StreamExt;
use serde_json::json;

use super::pipeline;
use crate::agent_tools::member;
use crate::mended::Gate;
use crate::monitoring::Lines;

struct Pool(Log<u32>);

#[derive(serde::Deserialize)]
struct User {
    id: u32,
}

/// List the user's orders.
#[tool(retry_delay_seconds = 0)]
async fn orders(#[provided] db: &Pool, #[state("user")] user: User, limit: u32) -> [u32; 2] {
    db.0.push(user.id);
    [user.id, limit]
}

fn shop(replies: impl IntoIterator<Item = Reply>) -> (Scene, Log<u32>) {
    let log = Log::default();
    (Scene::new(replies).configured(|config| config.provide(Pool(log.clone()))), log)
}

#[tokio::test]
async fn a_tool_gets_the_provided_value_and_the_runs_state() {
    let (scene, log) = shop([Reply::call("orders", json!({"limit": 3, "user": {"id": 9}})), done()]);
    let input = RunInput::new("go").state("user", json!({"id": 7}));
    scene.try_run(scene.agent().tool(orders::tool()), input).await.unwrap();
    assert_eq!((scene.results(), log.entries()), (vec![value(json!([7, 3]))], vec![7]));
}

#[tokio::test]
async fn a_value_that_was_not_provided_is_an_error_before_any_run() {
    let scene = Scene::new([]).configured(|config| config.provide(Arc::new(Pool(Log::default()))));
    let clerk = || member(&scene, "clerk", []).tool(orders::tool());
    for agent in [
        scene.agent().tool(orders::tool()),
        scene.agent().tools_on_demand([orders::tool()]),
        scene.agent().tool(ToolDef::agent(&clerk().build().unwrap())),
        pipeline(&scene, [clerk()]),
    ] {
        let agent = agent.build().unwrap();
        let started = scene.runtime.start(&agent, "go").await.unwrap_err();
        let served = in_time(scene.runtime.serve([&agent], std::future::pending::<()>())).await.unwrap_err();
        for error in [started, served] {
            assert_eq!(error.kind(), ErrorKind::Invalid);
            assert_mentions(&error, "the tool `orders` cannot be run: no `server::control::injected::Pool`");
            assert_mentions(&error, "pass one to `Config::provide`, or take the `alloc::sync::Arc<");
        }
    }
    assert_eq!(scene.runtime.client().runs(RunQuery::agent(&scene.name)).count().await, 0);
}

#[tokio::test]
async fn state_that_is_missing_or_of_another_type_stops_the_call_and_only_the_operator_is_told_why() {
    let wrong = RunInput::new("go").state("user", json!({"id": "private"}));
    for (input, problem) in [(RunInput::new("go"), "is missing"), (wrong, "holds something else")] {
        let lines = Lines::default();
        let _capturing = lines.capture();
        let (scene, log) = shop([Reply::call("orders", json!({"limit": 3})), done()]);
        scene.try_run(scene.agent().tool(orders::tool()), input).await.unwrap();

        assert_eq!(scene.results(), [ToolResult::Error("The tool is unavailable.".to_owned())]);
        assert!(log.entries().is_empty());
        let (text, told) =
            (lines.text(), format!("`user` as a `server::control::injected::User`, but it {problem}"));
        let errors = text.lines().filter(|line| line.contains("ERROR") && line.contains(&told));
        assert_eq!(errors.count(), 1, "{text}");
        assert!(!text.contains("private") && !scene.everything_sent().contains("private"));
    }
}

/// Note a visit.
#[tool]
fn visit(#[state("user")] user: User, ctx: &ToolContext) -> Result<u32, ToolError> {
    ctx.state().set("visited", user.id)?;
    ctx.state().remove("invited");
    Ok(user.id)
}

#[tokio::test]
async fn an_agent_that_is_a_tool_shares_the_state_only_if_told_to_and_a_cancel_keeps_its_changes() {
    let (test, gate) = (Stage::default(), Gate::default());
    let input = || RunInput::new("go").state("user", json!({"id": 7})).state("invited", true);
    let clerk = |name: &str, as_tool: fn(&Agent) -> ToolDef, last: Reply| {
        let helper = test.agent(&format!("{name}_helper"), [Reply::call("visit", json!({})), last]);
        let helper = helper.tools([visit::tool(), gate.tool("wait")]).build().unwrap();
        let replies = [Reply::call(helper.name(), json!({"request": "go"})), done()];
        test.agent(name, replies).tool(as_tool(&helper)).build().unwrap()
    };
    let shared = json!({"user": {"id": 7}, "visited": 7});
    let result = test.runtime().run(&clerk("shared", ToolDef::agent_with_state, done()), input()).await;
    assert_eq!(json!(result.unwrap().state().to_map()), shared);
    let result = test.runtime().run(&clerk("apart", ToolDef::agent, done()), input()).await;
    assert_eq!(json!(result.unwrap().state().to_map()), json!({"user": {"id": 7}, "invited": true}));

    let agent = clerk("cancelled", ToolDef::agent_with_state, Reply::call("wait", json!({})));
    let handle = test.runtime().start(&agent, input().conversation("chat")).await.unwrap();
    gate.reached(1).await;
    handle.cancel("").await.unwrap();
    assert_eq!(json!(handle.result().await.unwrap_err().progress().unwrap().state().to_map()), shared);
}
