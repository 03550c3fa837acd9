//! What people and programs do to a run while it goes on.

use std::time::Duration;

use conductor_ai::{Inbox, OnDeadline, ToolDef};
use conductor_ai_runtime::dev::{Recording, Reply};
use conductor_ai_runtime::{Decision, ErrorKind, WaitKind};
use conductor_ai_tests::{Scene, assert_mentions, done, in_time};
use serde_json::json;

use super::{difference, replay, saved, scenes};
use crate::tools::echo;

#[tokio::test]
async fn decisions_answers_signals_and_messages_are_given_again() {
    let say = |text| json!({"text": text});
    let replies = [
        Reply::call("echo", say("a")).and_call("echo", say("b")).and_call("echo", say("c")),
        Reply::call("ask", json!({"question": "Sure?"})),
        Reply::call("inbox", json!({})),
        done(),
    ];
    for scene in scenes(&replies) {
        let others =
            [ToolDef::human("ask", "Ask."), ToolDef::wait_for_message("inbox", "Receive.", Inbox::one())];
        let agent = |echo| scene.agent().tool(echo).tools(others.clone());
        let asking = agent(echo::tool().with_approval_required());
        let (run, approval) = scene.run_to_wait(asking.clone()).await;
        let WaitKind::Approval { calls, .. } = approval.kind() else { panic!("{approval}") };
        run.signal("Hurry.").await.unwrap();
        let decisions = [Decision::approve(), Decision::deny("Not b."), Decision::approve_with(say("C"))];
        approval.decide(calls.iter().map(|call| &call.id).zip(decisions)).await.unwrap();
        for answer in [json!("Yes."), json!({"paid": true})] {
            in_time(run.next_wait()).await.unwrap().unwrap().respond(answer).await.unwrap();
        }
        let (recording, _) = saved(&run).await;

        let now = replay(&scene, &recording, &asking.build().unwrap()).await;
        assert_eq!(now.messages(), run.result().await.unwrap().messages());
        for part in ["Hurry.", "Not b.", "\"C\"", "Yes.", "\"paid\":true"] {
            assert_mentions(&json!(now.messages()), part);
        }
        assert_mentions(
            &difference(&scene, &recording, agent(echo::tool())).await,
            "- messages[3].result.error",
        );
    }
}

#[tokio::test]
async fn an_approval_that_is_new_or_is_gone_is_a_difference() {
    let scene = Scene::new([Reply::call("echo", json!({"text": "a"})), done()].into_iter().cycle().take(4));
    let [plain, asking] =
        [echo::tool(), echo::tool().with_approval_required()].map(|echo| scene.agent().tool(echo));
    let (run, wait) = scene.run_to_wait(asking.clone()).await;
    wait.approve("").await.unwrap();
    let shown = difference(&scene, &saved(&run).await.0, plain.clone()).await;
    assert_mentions(&shown, &format!("step 2, the wait of `{}`, has not come", scene.name));

    let run = scene.runtime.start(&plain.build().unwrap(), "go").await.unwrap();
    let shown = difference(&scene, &saved(&run).await.0, asking).await;
    assert_mentions(&shown, "the recording has no further wait");
    assert_mentions(&shown, "+ calls[0].name: \"echo\"");
}

#[tokio::test]
async fn a_run_that_was_retried_is_recorded_as_it_went_in_the_end() {
    let scene =
        Scene::new([Reply::error(400, "Out of credit."), Reply::call("echo", json!({"text": "a"})), done()]);
    let agent = scene.agent().tool(echo::tool()).build().unwrap();
    let failed = scene.runtime.start(&agent, "go").await.unwrap();
    assert_mentions(&in_time(failed.result()).await.unwrap_err(), "Out of credit");
    let (recording, _) = saved(&failed.retry().await.unwrap()).await;
    assert_eq!(replay(&scene, &recording, &agent).await.text(), "done");
}

#[tokio::test]
async fn a_run_that_could_not_be_replayed_is_not_recorded() {
    let call = Reply::call("echo", json!({"text": "a"}));
    let scene = Scene::new([call.clone(), call, done(), done(), Reply::error(400, "Out of order.")]);
    let agent = || scene.agent().tool(echo::tool().with_approval_required());
    let (cancelled, _) = scene.run_to_wait(agent()).await;
    cancelled.cancel("enough").await.unwrap();
    let hasty = agent().wait_deadline(Duration::from_secs(1), OnDeadline::Approve).build().unwrap();
    let expired = scene.runtime.start(&hasty, "go").await.unwrap();
    let call = in_time(expired.result()).await.unwrap().tool_calls()[0].call.clone();
    let fork = scene.runtime.fork(&hasty, expired.execution_id(), &call.id).await.unwrap();
    in_time(fork.result()).await.unwrap();
    let failed = scene.runtime.start(&hasty, "go").await.unwrap();

    for (run, why) in [
        (cancelled, "was cancelled"),
        (expired, "no answer in time"),
        (fork, "a fork"),
        (failed, "has failed"),
    ] {
        let error = in_time(Recording::of(&run)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert_mentions(&error, why);
    }
}
