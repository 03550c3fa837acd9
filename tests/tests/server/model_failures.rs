//! Retries and fallbacks, for both kinds of model.

use std::time::{Duration, Instant};

use conductor_ai::{Guardrail, Model, ModelErrorKind, Router, Strategy, tool};
use conductor_ai_runtime::Outcome;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{
    HOSTED_MODELS, Log, PROVIDERS, Scene, assert_mentions, by_engine, done, eventually, in_time, model,
    servers_own, value,
};
use futures_util::future::join_all;
use serde_json::json;

use crate::hosted::{ANTHROPIC, OPENAI};
use crate::teams::saying;
use crate::tools::echo;

const KINDS: [fn(String) -> Model; 2] = [servers_own, |name| model().hosted(name)];
/// Within one attempt, the server repeats this one once and at once, and a 429 or a 503 for seven seconds.
const PASSING: u16 = 408;

fn scene_of(kind: fn(String) -> Model, provider: &str, replies: impl IntoIterator<Item = Reply>) -> Scene {
    Scene::with(|name| kind(format!("{provider}/{name}")), replies)
}

fn calling() -> Reply {
    Reply::call("echo", json!({"text": "a"}))
}

#[tokio::test]
async fn a_lasting_failure_is_not_retried_and_has_a_status_and_a_kind() {
    for (kind, provider) in KINDS.into_iter().flat_map(|kind| PROVIDERS.map(|provider| (kind, provider))) {
        for (status, words, expected) in [
            (404, "no such model", ModelErrorKind::BadRequest),
            (401, "invalid key", ModelErrorKind::Unauthorized),
            (400, "prompt is too long: 250000 tokens", ModelErrorKind::ContextTooLong),
        ] {
            let scene = scene_of(kind, provider, [calling(), Reply::error(status, words), done()]);
            let error = scene.try_run(scene.agent().tool(echo::tool()), "go").await.unwrap_err();
            let cause = error.model_error().unwrap_or_else(|| panic!("{:?}: {error}", scene.model));
            assert_eq!(
                (cause.status(), cause.kind(), error.outcome()),
                (Some(status), expected, Some(&Outcome::Failed)),
                "{error}"
            );
            assert_mentions(&error, words);
            assert_mentions(&error, scene.model.name());
            assert_eq!((scene.requests().len(), error.progress().unwrap().tool_calls().len()), (2, 1));
        }
    }
}

#[tokio::test]
async fn a_passing_failure_is_retried_with_the_same_request() {
    let failures = [
        Reply::error(429, "Slow down."),
        Reply::error(503, "Down."),
        Reply::text("Half of it").broken_after(1),
    ];
    let hosted = HOSTED_MODELS.map(|family| Scene::hosted(family, []));
    let scenes = PROVIDERS.map(|provider| scene_of(servers_own, provider, [])).into_iter().chain(hosted);
    join_all(scenes.map(async |scene| {
        let replies = failures.iter().flat_map(|failure| [failure.clone(), calling()]);
        model().script(scene.script(), replies.chain([done()]));
        let result = scene.run(scene.agent().tool(echo::tool())).await;
        let sent = scene.requests();
        assert_eq!(
            (result.text(), result.tool_calls().len(), sent.len()),
            ("done", 3, 7),
            "{:?}",
            scene.model
        );
        assert!(sent.chunks_exact(2).all(|pair| pair[0].body == pair[1].body), "{:?}", scene.model);
    }))
    .await;
}

#[tokio::test]
async fn a_hosted_call_that_stalls_is_made_again_and_a_slow_one_is_not() {
    let slow = Reply::text("one two three four five six").paced(Duration::from_millis(700));
    let scene = Scene::hosted(ANTHROPIC, [Reply::text("one two").stalled_after(1), slow]);
    let result = scene.run(scene.agent().model_timeout(Duration::from_secs(3))).await;
    assert_eq!((result.text(), scene.requests().len()), ("one two three four five six", 2));
}

#[tokio::test]
async fn retry_after_is_kept() {
    join_all(KINDS.map(async |kind| {
        let (scene, times, pause) =
            (scene_of(kind, "openai", []), Log::<Instant>::default(), Duration::from_secs(6));
        let seen = times.clone();
        model().respond_with(scene.script(), move |_| {
            seen.push(Instant::now());
            if seen.entries().len() == 1 {
                Reply::error(429, "Slow down.").retry_after(pause)
            } else {
                done()
            }
        });
        scene.run(scene.agent()).await;
        let [refused, again] = times.entries()[..] else { panic!("{times:?}") };
        assert!(again - refused >= pause, "{:?}: {:?}", scene.model, again - refused);
    }))
    .await;
}

#[tokio::test]
async fn a_hosted_call_holds_no_slot_while_it_waits_for_its_next_attempt() {
    let limited = Reply::error(429, "Slow down.").retry_after(Duration::from_secs(500));
    let scene = Scene::hosted(OPENAI, [limited, done()]).configured(|config| config.max_tasks(1));
    let agent = scene.agent().build().unwrap();
    let waiting = scene.runtime.start(&agent, "first").await.unwrap();
    eventually(async || !scene.requests().is_empty()).await;
    assert_eq!(in_time(scene.runtime.run(&agent, "second")).await.unwrap().text(), "done");
    waiting.cancel("enough").await.unwrap();
}

#[tokio::test]
async fn retries_end_when_their_time_has_run_out() {
    for (kind, seconds) in KINDS.into_iter().flat_map(|kind| [(kind, 0), (kind, 3)]) {
        let scene = scene_of(kind, "anthropic", []);
        model().respond_with(scene.script(), |_| Reply::error(PASSING, "Too slow."));
        let agent = scene.agent().model(scene.model.clone().retry_for(Duration::from_secs(seconds)));
        let error = scene.try_run(agent, "go").await.unwrap_err();
        let cause = error.model_error().unwrap();
        assert_eq!((cause.status(), cause.kind()), (Some(PASSING), ModelErrorKind::Unavailable), "{error}");
        let in_one_attempt = if scene.last_request().body["stream"] == true { 1 } else { 2 };
        assert_eq!(scene.requests().len() > in_one_attempt, seconds > 0, "{:?}", scene.model);
    }
}

#[tokio::test]
async fn a_provider_that_cannot_be_reached_is_a_failure_of_the_connection() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let unreachable =
        model().hosted(OPENAI).base_url(format!("http://{closed}/sk-in-path")).retry_for(Duration::ZERO);
    let scene = Scene::with(|_| unreachable, []);
    let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
    let cause = error.model_error().unwrap();
    assert_eq!((cause.kind(), cause.status()), (ModelErrorKind::Connection, None));
    assert!(!format!("{error:?}").contains("sk-in-path"));
}

/// Find a place.
#[tool]
fn locate(near: (f64, f64), tags: std::collections::BTreeMap<String, String>) -> String {
    format!("{near:?} {tags:?}")
}

#[tokio::test]
async fn a_fallback_takes_over_the_conversation_with_its_own_providers_schemas() {
    // After any other failure, the first model would be passed over.
    for (kind, status) in [(KINDS[1], 400), (KINDS[0], 400)].into_iter().take(by_engine(2, 1)) {
        let scene = scene_of(kind, "anthropic", []);
        model().respond_with(scene.script(), move |request| match request.tool_results().len() {
            1 | 2 => Reply::error(status, "No."),
            0 => calling().reasoning("Private.").usage(1, 0),
            _ => Reply::text("back").usage(2, 0),
        });
        let (spare, alone) = (
            scene_of(kind, "openai", [calling().usage(40, 0), calling()]),
            scene_of(kind, "openai", [done()]),
        );
        let chain = scene.model.clone().retry_for(Duration::from_secs(1)).fallback(&spare.model);
        let result = scene.run(scene.agent().model(chain).tools([echo::tool(), locate::tool()])).await;
        alone.run(alone.agent().tools([echo::tool(), locate::tool()])).await;

        assert_eq!((result.text(), spare.results()), ("back", vec![value("a"); 2]), "{:?}", scene.model);
        assert_eq!(spare.last_request().tools, alone.last_request().tools);
        assert!(!spare.everything_sent().contains("Private"));
        let usage: Vec<_> = result.usage_by_model().map(|(name, usage)| (name, usage.input)).collect();
        assert_eq!(usage, [(scene.model.name(), 3), (spare.model.name(), 40)]);
    }
}

#[tokio::test]
async fn when_every_model_fails_the_error_is_the_last_ones() {
    for kind in KINDS {
        let [first, second, third] =
            [401, 404, 402].map(|status| scene_of(kind, "openai", [Reply::error(status, "No.")]));
        let chain = first.model.clone().fallback(&second.model).fallback(&third.model);
        let error = first.try_run(first.agent().model(chain), "go").await.unwrap_err();
        assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::OutOfCredit, "{error}");
        assert_eq!([first, second, third].map(|scene| scene.requests().len()), [1; 3]);
    }
}

#[tokio::test]
async fn a_router_and_a_judge_fall_back_too() {
    for kind in KINDS {
        let scene = scene_of(kind, "openai", [Reply::text("Summed up.")]);
        let member = saying(&scene, "a", "From a.");
        let broken = scene_of(kind, "anthropic", vec![Reply::error(400, "No."); 3]);
        let router = scene_of(kind, "ollama", [Reply::text(member.name()), Reply::text("DONE")]);
        let judge = scene_of(kind, "ollama", [Reply::text(r#"{"passed": true}"#)]);
        let team = scene
            .agent()
            .agents(
                [member],
                Strategy::router(Router::model(broken.model.clone().fallback(&router.model), "Route.")),
            )
            .output_guardrail(Guardrail::model(
                "kind",
                broken.model.clone().fallback(&judge.model),
                "Be kind.",
            ));
        assert_eq!(scene.run(team).await.text(), "Summed up.");
        assert_eq!([broken, router, judge].map(|scene| scene.requests().len()), [3, 2, 1]);
    }
}

#[tokio::test]
async fn a_members_failure_is_its_teams_with_the_same_kind() {
    for kind in KINDS {
        let (scene, failing) = (Scene::new([]), scene_of(kind, "openai", [Reply::error(401, "No.")]));
        let team = conductor_ai::Agent::builder(&scene.name)
            .agents([failing.agent().build().unwrap()], Strategy::sequential());
        let error = scene.try_run(team, "go").await.unwrap_err();
        let cause = error.model_error().map(|cause| (cause.kind(), cause.status()));
        assert_eq!(cause, Some((ModelErrorKind::Unauthorized, Some(401))), "{error}");
    }
}

#[tokio::test]
async fn a_run_that_a_lasting_failure_has_ended_goes_on_when_it_is_retried_on_the_server() {
    for kind in KINDS {
        let scene = scene_of(kind, "openai", [calling(), Reply::error(401, "No."), done()]);
        let agent = scene.agent().tool(echo::tool());
        let id = scene.try_run(agent.clone(), "go").await.unwrap_err().execution_id().unwrap().to_owned();
        crate::routes::retry(&id).await;
        let handle = scene.runtime.handle(id);
        let following = async {
            // That route takes no lock. If the server looks at the run meanwhile, it finds the cancelled loop and ends it again.
            while handle.result().await.is_err_and(|error| error.to_string().contains("status: TERMINATED")) {
                handle.retry().await.unwrap();
            }
        };
        in_time(scene.runtime.serve([&agent.build().unwrap()], following)).await.unwrap();
        assert_eq!(
            (handle.result().await.unwrap().text(), scene.results()),
            ("done", vec![value("a")]),
            "{:?}",
            scene.model
        );
    }
}
