//! Waits that nobody answers.

use std::time::Duration;

use conductor_ai::{AgentBuilder, Guardrail, Inbox, OnDeadline, OnFail, Strategy, ToolDef, Turns};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, Outcome, RunResult, Status};
use conductor_ai_tests::{Scene, assert_error, assert_mentions, done, eventually, in_time, post, value};
use futures_util::future::join_all;
use serde_json::json;

use super::{answer, paying, pipeline, results, sorted, till};
use crate::agent_tools::member;
use crate::teams::team;

const SOON: Duration = Duration::from_secs(1);
const ALL: [OnDeadline; 3] = [OnDeadline::Deny, OnDeadline::Approve, OnDeadline::End];

async fn unanswered(scene: &Scene, agent: AgentBuilder) -> Result<RunResult, Outcome> {
    let handle = scene.runtime.start(&agent.build().unwrap(), "go").await.unwrap();
    in_time(handle.result()).await.map_err(|error| error.outcome().unwrap().clone())
}

#[tokio::test]
async fn an_approval_is_denied_given_or_the_end_of_the_run_also_in_a_member() {
    let ends = join_all(ALL.map(async |then| {
        let (scene, (pay, paid)) = (Scene::new([]), till());
        let clerk = member(&scene, "clerk", [paying(&[1, 200]), done()]).tool(pay).wait_deadline(SOON, then);
        (unanswered(&scene, pipeline(&scene, [clerk])).await.map(|result| results(&result)), sorted(&paid))
    }));
    let [denied, approved, ended] = ends.await.try_into().unwrap();
    assert_error(&denied.0.unwrap()[1], "The call was denied. Nobody has answered in time.");
    assert_eq!((denied.1, approved.1), (vec![1], vec![1, 200]));
    assert_eq!(ended, (Err(Outcome::TimedOut), vec![]));
}

#[tokio::test]
async fn the_model_is_told_of_a_question_and_a_message_that_got_no_answer() {
    let ends = join_all([OnDeadline::Deny, OnDeadline::End].map(async |then| {
        let scene = Scene::new([
            Reply::call("ask", json!({"question": "Well?"})).and_call("inbox", json!({})),
            done(),
        ]);
        let tools =
            [ToolDef::human("ask", "Ask."), ToolDef::wait_for_message("inbox", "Receive.", Inbox::one())];
        unanswered(&scene, scene.agent().tools(tools).wait_deadline(SOON, then))
            .await
            .map(|_| scene.results())
    }));
    let [told, ended] = ends.await.try_into().unwrap();
    assert_eq!(
        told.unwrap(),
        vec![conductor_ai::ToolResult::Error("Nobody has answered in time.".to_owned()); 2]
    );
    assert_eq!(ended, Err(Outcome::TimedOut));
}

#[tokio::test]
async fn a_review_and_a_selection_end_as_they_are_told_to() {
    let reviews = join_all(ALL.map(async |then| {
        let scene = Scene::new([done()]);
        let review = Guardrail::deny_pattern("all", "done").on_fail(OnFail::AskHuman);
        let end = unanswered(&scene, scene.agent().output_guardrail(review).wait_deadline(SOON, then)).await;
        end.map_or_else(|outcome| json!(outcome)["kind"].clone(), |result| json!(result.text()))
    }));
    let scene = Scene::new([]);
    let members = ["a", "b"].map(|role| member(&scene, role, []).build().unwrap());
    let manual =
        team(&scene, &members, Strategy::manual(Turns::up_to(2))).wait_deadline(SOON, OnDeadline::Deny);
    let (reviews, selection) = tokio::join!(reviews, unanswered(&scene, manual));
    assert_eq!(
        (json!(reviews), selection.unwrap_err()),
        (json!(["refused", "done", "timed_out"]), Outcome::TimedOut)
    );
}

#[tokio::test]
async fn an_answer_in_time_counts_and_a_late_one_is_an_error() {
    let (pay, paid) = till();
    let scene = Scene::new([paying(&[200]), done(), paying(&[300]), done()]);
    let agent = |after| scene.agent().tool(pay.clone()).wait_deadline(after, OnDeadline::Deny);
    let (handle, wait) = scene.run_to_wait(agent(Duration::from_secs(86_400))).await;
    wait.approve("").await.unwrap();
    assert_eq!(results(&answer(&handle).await), [value("paid 200")]);

    let (handle, wait) = scene.run_to_wait(agent(Duration::from_secs(8))).await;
    answer(&handle).await;
    assert_eq!(
        (wait.approve("").await.unwrap_err().kind(), paid.entries()),
        (ErrorKind::NothingWaiting, vec![200])
    );
    assert_mentions(
        &scene.agent().wait_deadline(SOON, OnDeadline::End).build().unwrap_err(),
        "no wait of its own",
    );
}

#[tokio::test]
async fn a_wait_that_an_operator_fails_is_no_approval() {
    let (scene, (pay, paid)) = (Scene::new([paying(&[200])]), till());
    let agent = scene.agent().tool(pay).wait_deadline(Duration::from_secs(86_400), OnDeadline::Approve);
    let (handle, _) = scene.run_to_wait(agent).await;
    let wait = crate::routes::shown_wait(handle.execution_id()).await;
    let update =
        json!({"workflowInstanceId": handle.execution_id(), "taskId": wait["taskId"], "status": "FAILED"});
    eventually(async || {
        post("tasks", &update).await;
        handle.status().await.unwrap() == Status::Ended
    })
    .await;
    assert_eq!(
        (handle.result().await.unwrap_err().outcome(), paid.entries()),
        (Some(&Outcome::Failed), vec![])
    );
}
