//! A run that the server looks at while it fails is stored as cancelled. It has failed all the same.

use conductor_ai::{AgentBuilder, Budget, Mcp, ModelError, Strategy, ToolDef};
use conductor_ai_runtime::dev::{Recording, Reply};
use conductor_ai_runtime::{Error, Outcome, OutcomeKind};
use conductor_ai_tests::long::records;
use conductor_ai_tests::{Scene, assert_mentions, done, get, in_time, model, server, tests_postgres, web};
use serde_json::json;

use crate::agent_tools::member;
use crate::teams::team;
use crate::tools::echo;

/// Stores what the server does on that look, which no test can time.
async fn mistake(id: &str) {
    let reason = "Task%201%20failed%20with%20status:%20TERMINATED%20and%20reason:%20'null'";
    let ending = web::client().delete(format!("{}/workflow/{id}?reason={reason}", server().url()));
    ending.send().await.unwrap().error_for_status().unwrap();
    assert_eq!(get(&format!("workflow/{id}")).await["status"], "TERMINATED");
}

async fn first_below(id: &str) -> String {
    records(&server().url(), id).await[1]["workflowId"].as_str().unwrap().to_owned()
}

/// The error of the first execution, once all are stored so.
async fn mistaken(scene: &Scene, executions: &[&str]) -> Error {
    for id in executions {
        mistake(id).await;
    }
    in_time(scene.runtime.handle(executions[0]).result()).await.unwrap_err()
}

fn assert_same(again: &Error, first: &Error) {
    let status = |error: &Error| error.model_error().map(ModelError::status);
    assert_eq!(
        (again.outcome(), again.reason(), status(again)),
        (first.outcome(), first.reason(), status(first))
    );
}

/// An agent for each way to fail, with its outcome.
fn failing(scene: &Scene) -> [(AgentBuilder, OutcomeKind); 4] {
    let agent = |role: &str, reply: Reply| {
        let agent = member(scene, role, []).tool(echo::tool());
        model().respond_with(&format!("{}_{role}", scene.name), move |_| reply.clone());
        agent
    };
    let calling = || Reply::call("echo", json!({"text": "again"})).usage(90, 10);
    [
        (agent("spender", calling()).budget(Budget::new().total_tokens(50)), OutcomeKind::OverBudget),
        (agent("looper", calling()).max_turns(1), OutcomeKind::TurnLimit),
        (agent("refused", Reply::error(404, "no such model")), OutcomeKind::Failed),
        (agent("hooked", calling()).on_agent_start(async |_, _| panic!("a bug")), OutcomeKind::Failed),
    ]
}

#[tokio::test]
async fn a_failure_keeps_its_outcome_and_reason() {
    let scene = Scene::new([]);
    for (agent, outcome) in failing(&scene) {
        let first = scene.try_run(agent, "go").await.unwrap_err();
        assert_eq!(first.outcome().map(Outcome::kind), Some(outcome), "{first}");
        assert_same(&mistaken(&scene, &[first.execution_id().unwrap()]).await, &first);
    }
}

#[tokio::test]
async fn so_does_a_members_whether_the_team_or_both_are_stored_as_cancelled() {
    let scene = Scene::new([]);
    for (agent, outcome) in failing(&scene) {
        let parallel = team(&scene, &[agent.build().unwrap()], Strategy::Parallel);
        let first = scene.try_run(parallel, "go").await.unwrap_err();
        assert_eq!(first.outcome().map(Outcome::kind), Some(outcome), "{first}");
        let id = first.execution_id().unwrap();
        assert_same(&mistaken(&scene, &[id]).await, &first);
        assert_same(&mistaken(&scene, &[id, &first_below(id).await]).await, &first);
    }
}

#[tokio::test]
async fn a_run_is_recorded_though_an_agent_that_has_failed_as_its_tool_is_stored_as_cancelled() {
    let scene = Scene::new([]);
    let child = member(&scene, "looper", [Reply::call("echo", json!({"text": "again"}))]);
    let child = child.tool(echo::tool()).max_turns(1).build().unwrap();
    let caller = member(&scene, "caller", [Reply::call(child.name(), json!({"request": "go"})), done()]);
    let run = scene.runtime.start(&caller.tool(ToolDef::agent(&child)).build().unwrap(), "go").await.unwrap();
    let first = in_time(Recording::of(&run)).await.unwrap();

    mistake(&first_below(run.execution_id()).await).await;
    assert_eq!(in_time(Recording::of(&run)).await.unwrap(), first);
}

#[tokio::test]
async fn a_step_of_the_servers_own_gives_its_reason() {
    let (scene, (url, _)) = (Scene::new([]), web::endpoint(json!({})).await);
    let agent = scene.agent().tool(ToolDef::mcp("gone", Mcp::url(format!("{url}/missing"))));
    let first = scene.try_run(agent, "go").await.unwrap_err();
    let again = mistaken(&scene, &[first.execution_id().unwrap()]).await;
    assert_eq!(again.outcome(), Some(&Outcome::Failed));
    assert_mentions(&again, "Failed to list MCP tools");
}

#[tokio::test]
async fn a_run_in_which_only_a_call_has_failed_is_cancelled() {
    let scene =
        Scene::new([Reply::call("echo", json!({"text": 1})), Reply::call("ask", json!({"text": "?"}))]);
    let asking = echo::tool().with_name("ask").with_approval_required();
    let (handle, _wait) = scene.run_to_wait(scene.agent().tool(echo::tool()).tool(asking)).await;
    let error = mistaken(&scene, &[handle.execution_id()]).await;
    // There the server's words can also mean a step that it could not store.
    let expected = if tests_postgres() { Outcome::Failed } else { Outcome::Cancelled };
    assert_eq!(error.outcome(), Some(&expected));
}
