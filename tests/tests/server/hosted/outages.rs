//! What follows a provider's failure, what a caller is told of it, and keeping to a rate.

use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use conductor_ai::{Compaction, ModelErrorKind};
use conductor_ai_runtime::Event;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{Log, Scene, assert_mentions, done, in_time, model};
use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::json;

use super::stand_in::{claude, claude_says, gemini, refusal, replying, stream};
use super::{ANTHROPIC, GEMINI, OPENAI, REASONER, all_events, start};
use crate::conversation::bulk;
use crate::tools::echo;

fn retries(events: &[Event]) -> Vec<(&str, Option<u16>, &str, u64)> {
    let retry = |event| match event {
        &Event::Retrying { ref model, ref error, ref next_model, pause, .. } => {
            Some((&**model, error.status(), &**next_model, pause.as_secs()))
        }
        _ => None,
    };
    events.iter().filter_map(retry).collect()
}

#[tokio::test]
async fn a_model_that_is_down_is_left_after_a_few_attempts_and_passed_over_by_later_calls() {
    let (scene, spare) = (
        Scene::hosted(ANTHROPIC, []),
        Scene::hosted(OPENAI, [Reply::call("echo", json!({"text": "a"})), done(), done()]),
    );
    model().respond_with(scene.script(), |_| Reply::error(503, "Down."));
    let agent = scene.agent().model(scene.model.clone().fallback(&spare.model)).tool(echo::tool());
    let handle = start(&scene, agent.clone()).await;
    let events = all_events(&handle).await;
    let (told, attempts) = (retries(&events), scene.requests().len());
    assert_eq!(
        (told.len(), told.last()),
        (attempts, Some(&(scene.model.name(), Some(503), spare.model.name(), 0)))
    );
    assert!(told.iter().map(|(.., pause)| pause).sum::<u64>() <= 3, "{told:?}");

    assert_eq!(scene.run(agent).await.text(), "done");
    assert_eq!((scene.requests().len(), spare.requests().len()), (attempts, 3));
    // A reader who comes after the end is told the same, and one who goes on from there is not told again.
    assert_eq!(retries(&all_events(&handle).await), told);
    let timed: Vec<_> = handle.events_after("").unwrap().collect().await;
    let last = timed.iter().rposition(|timed| matches!(timed.event, Event::Retrying { .. })).unwrap();
    for place in [last, timed.len() - 2] {
        let rest: Vec<_> =
            handle.events_after(&timed[place].position).unwrap().map(|timed| timed.event).collect().await;
        assert_eq!(retries(&rest), []);
    }
}

#[tokio::test]
async fn a_model_without_credit_is_passed_over_but_not_one_that_has_refused_a_request() {
    for (status, requests) in [(402, 1), (400, 2)] {
        let scene = Scene::hosted(ANTHROPIC, [Reply::error(status, "No."), done()]);
        let spare = Scene::hosted(OPENAI, [done(), done()]);
        for _ in 0..2 {
            scene.run(scene.agent().model(scene.model.clone().fallback(&spare.model))).await;
        }
        assert_eq!(scene.requests().len(), requests, "{status}");
    }
}

#[tokio::test]
async fn the_first_model_is_asked_again_when_its_fallback_is_down_too() {
    let limited = |seconds| Reply::error(429, "Slow down.").retry_after(Duration::from_secs(seconds));
    let (scene, spare) =
        (Scene::hosted(ANTHROPIC, [limited(4), done()]), Scene::hosted(OPENAI, [limited(500)]));
    assert_eq!(
        scene.run(scene.agent().model(scene.model.clone().fallback(&spare.model))).await.text(),
        "done"
    );
    assert_eq!(spare.requests().len(), 1);
}

#[tokio::test]
async fn a_pause_is_told_while_it_lasts() {
    let scene =
        Scene::hosted(OPENAI, [Reply::error(429, "Slow down.").retry_after(Duration::from_secs(500))]);
    let handle = start(&scene, scene.agent()).await;
    let mut events =
        handle.events().filter(|event| std::future::ready(matches!(event, Event::Retrying { .. })));
    let written = json!(in_time(events.next()).await.unwrap());
    assert_eq!(
        (&written["pause_seconds"], &written["error"]["kind"]),
        (&json!(500.0), &json!("rate_limited"))
    );
    let read = [serde_json::from_value(written).unwrap()];
    assert_eq!(retries(&read), [(scene.model.name(), Some(429), scene.model.name(), 500)]);

    conductor_ai_tests::eventually(async || {
        let error = handle.result_within(Duration::from_millis(200)).await.unwrap_err().to_string();
        error.contains("after a pause of 500s") && error.contains("Slow down.")
    })
    .await;
    handle.cancel("enough").await.unwrap();
}

#[tokio::test]
async fn a_failure_that_no_pause_mends_is_not_retried_and_a_stopped_agent_gets_no_fallback() {
    let stopped = json!({"code": "misalignment_policy_violation", "message": "Stopped."});
    let capped = json!({"type": "rate_limit_error", "message": "No.", "details": {"error_code": "enforced_spend_limit_reached"}});
    for (failure, fallbacks) in [
        (refusal(403, &stopped), 0),
        (stream(&json!([{"type": "response.failed", "response": {"error": stopped}}])), 0),
        (refusal(429, &capped), 1),
        (refusal(429, &json!({"code": "organization_spend_limit_exceeded"})), 1),
        (([("x-should-retry", "false")], refusal(503, &json!("No."))).into_response(), 1),
    ] {
        let ((scene, sent), spare) = (replying(REASONER, [failure]).await, Scene::hosted(OPENAI, [done()]));
        let result =
            scene.try_run(scene.agent().model(scene.model.clone().fallback(&spare.model)), "go").await;
        assert_eq!(
            (sent.entries().len(), spare.requests().len(), result.is_ok()),
            (1, fallbacks, fallbacks > 0),
            "{result:?}"
        );
    }
    let (scene, _) = replying(ANTHROPIC, [refusal(429, &capped)]).await;
    let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
    assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::OutOfCredit);
}

#[tokio::test]
async fn a_garbled_reply_is_asked_for_again_and_its_tokens_count() {
    let bad = json!([{"type": "tool_use", "id": "a", "name": "echo", "input": {"text": "a"}}]);
    for (name, replies) in [
        (ANTHROPIC, [claude(&bad, "schema_enforcement_failed"), claude_says("done")]),
        (GEMINI, [gemini(&json!([]), "MALFORMED_RESPONSE"), gemini(&json!([{"text": "done"}]), "STOP")]),
    ] {
        let (scene, _) = replying(name, replies).await;
        let result = scene.run(scene.agent().tool(echo::tool())).await;
        assert_eq!(
            (result.text(), result.usage().total(), result.tool_calls().len()),
            ("done", 30, 0),
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_prompt_that_xai_finds_too_long_is_compacted() {
    let too_long = Reply::error(
        400,
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
    );
    let call = Reply::call("bulk", json!({"bytes": 6000}));
    let scene = Scene::hosted("xai/grok", [call.clone(), call, too_long, done()]);
    scene.run(scene.agent().tool(bulk::tool()).compaction(Compaction::above_tokens(100_000))).await;
    assert_mentions(&scene.last_request().body, "cleared to save room");
}

#[tokio::test]
async fn calls_keep_to_a_rate_and_wait_without_a_slot_or_a_retry() {
    let (scene, other) =
        (Scene::hosted(OPENAI, []).configured(|config| config.max_tasks(1)), Scene::hosted(OPENAI, [done()]));
    let times = Log::<Instant>::default();
    let seen = times.clone();
    model().respond_with(scene.script(), move |_| {
        seen.push(Instant::now());
        done()
    });
    let limited =
        |rate| scene.agent().model(scene.model.clone().requests_per_minute(rate).retry_for(Duration::ZERO));
    let (began, handles) = (Instant::now(), join_all([(); 6].map(|()| start(&scene, limited(60)))).await);
    for handle in &handles {
        assert_eq!(retries(&all_events(handle).await), []);
        handle.result().await.unwrap();
    }
    let waited: Vec<_> = times.entries().iter().map(|time| (*time - began).as_secs()).collect();
    assert!(waited.len() == 6 && (0..).zip(&waited).all(|(turn, waited)| *waited >= turn), "{waited:?}");

    scene.run(limited(1)).await;
    let waiting = start(&scene, limited(1)).await;
    conductor_ai_tests::eventually(async || {
        waiting
            .result_within(Duration::from_millis(200))
            .await
            .unwrap_err()
            .to_string()
            .contains("`requests_per_minute`")
    })
    .await;
    scene.run(other.agent()).await;
    assert_eq!(times.entries().len(), 7);
    waiting.cancel("enough").await.unwrap();
}
