//! A run that the server looks at while it fails is stored as cancelled. It has failed all the same.

use conductor_ai::{AgentBuilder, Budget, Mcp, ModelError, Strategy, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Error, Outcome, OutcomeKind};
use conductor_ai_tests::{Scene, assert_mentions, get, in_time, model, server, tests_postgres, web};
use serde_json::json;

use crate::agent_tools::member;
use crate::teams::team;
use crate::tools::echo;

/// Stores what the server does on that look, which no test can time, and reads the run again.
async fn mistaken(scene: &Scene, executions: &[&str]) -> Error {
    for id in executions {
        let reason = "Task%201%20failed%20with%20status:%20TERMINATED%20and%20reason:%20'null'";
        let ending = web::client().delete(format!("{}/workflow/{id}?reason={reason}", server().url()));
        ending.send().await.unwrap().error_for_status().unwrap();
        assert_eq!(get(&format!("workflow/{id}")).await["status"], "TERMINATED");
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

        let record = get(&format!("workflow/{id}")).await;
        let member =
            record["tasks"].as_array().unwrap().iter().find_map(|task| task["subWorkflowId"].as_str());
        assert_same(&mistaken(&scene, &[id, member.unwrap()]).await, &first);
    }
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
