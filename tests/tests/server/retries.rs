//! Retries, timeouts and panics.

use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use conductor_ai::{RetryPolicy, TerminalError, ToolContext, ToolDef, ToolError, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{Log, Scene, assert_error, done, eventually, in_time, value};
use serde_json::json;

/// Fails until attempt number `succeeds_at`, and logs when each attempt began and under which key.
fn flaky(name: &str, succeeds_at: u32, log: &Log<(Instant, String)>) -> ToolDef {
    let log = log.clone();
    ToolDef::from_blocking_fn(name, "Fail at first.", move |(): (), ctx| {
        log.push((Instant::now(), ctx.idempotency_key().to_owned()));
        if ctx.attempt() < succeeds_at {
            Err(format!("attempt {} failed", ctx.attempt()).into())
        } else {
            Ok(ctx.attempt())
        }
    })
}

#[tokio::test]
async fn p09_the_retry_count_holds_and_the_model_gets_the_last_attempt() {
    for (retries, succeeds_at, attempts) in [(0, 9, 1), (1, 9, 2), (5, 9, 6), (5, 5, 5)] {
        let (scene, log) = (Scene::calling("flaky", json!({})), Log::default());
        let tool =
            flaky("flaky", succeeds_at, &log).with_retry_count(retries).with_retry_delay(Duration::ZERO);
        scene.run(scene.agent().tool(tool)).await;

        assert_eq!(log.entries().len(), attempts);
        assert!(log.entries().iter().all(|(_, key)| *key == log.entries()[0].1));
        match scene.results().as_slice() {
            [result] if succeeds_at == 5 => assert_eq!(*result, value(5)),
            [result] => assert_error(result, &format!("attempt {attempts} failed")),
            results => panic!("{results:?}"),
        }
    }
}

#[tokio::test]
async fn p09_the_delay_and_policy_hold() {
    let policies = [
        ("fixed", RetryPolicy::Fixed, [1, 1, 1]),
        ("linear", RetryPolicy::LinearBackoff, [1, 2, 3]),
        ("exponential", RetryPolicy::ExponentialBackoff, [1, 2, 4]),
    ];
    let runs = policies.map(async |(name, policy, expected)| {
        let (scene, log) = (Scene::calling(name, json!({})), Log::default());
        let tool = flaky(name, 4, &log)
            .with_retry_count(3)
            .with_retry_delay(Duration::from_secs(1))
            .with_retry_policy(policy);
        scene.run(scene.agent().tool(tool)).await;

        assert_eq!(scene.results(), [value(4)]);
        // A busy machine can only lengthen a wait, so only the lower bound is a fact about us.
        for (pair, seconds) in log.entries().windows(2).zip(expected) {
            assert!(
                pair[1].0 - pair[0].0 >= Duration::from_millis(seconds * 1000 - 20),
                "{name}: {:?}",
                pair[1].0 - pair[0].0
            );
        }
    });
    futures_util::future::join_all(runs).await;
}

/// Fail for good, from inside anyhow.
#[tool]
async fn hopeless(ctx: &ToolContext) -> anyhow::Result<()> {
    Err(anyhow::Error::new(TerminalError::new("no such order")).context(format!("attempt {}", ctx.attempt())))
}

/// Panic.
#[tool(retry_count = 1, retry_delay_seconds = 0)]
async fn panics_async(ctx: &ToolContext) -> u32 {
    panic!("async attempt {}", ctx.attempt())
}

/// Panic.
#[tool(retry_count = 0)]
fn panics_blocking() -> u32 {
    panic!("blocking")
}

#[tokio::test]
async fn a_terminal_error_is_not_retried_and_a_panic_is_a_failure() {
    let calls = Reply::call("hopeless", json!({}))
        .and_call("panics_async", json!({}))
        .and_call("panics_blocking", json!({}));
    let scene = Scene::new([calls, done()]);
    scene.run(scene.agent().tools([hopeless::tool(), panics_async::tool(), panics_blocking::tool()])).await;
    assert_error(&scene.results()[0], "attempt 1: no such order");
    assert_error(&scene.results()[1], "it panicked: async attempt 2");
    assert_error(&scene.results()[2], "it panicked: blocking");
}

#[tokio::test]
async fn p10_a_timeout_drops_an_async_body() {
    let (scene, held) = (Scene::calling("stuck", json!({})), Arc::new(()));
    let weak = Arc::downgrade(&held);
    let stuck = ToolDef::from_fn("stuck", "Never end.", move |(): (), _| {
        let held = weak.upgrade();
        async move {
            std::future::pending::<()>().await;
            Ok::<_, ToolError>(held.is_some())
        }
    });
    scene.run(scene.agent().tool(stuck.with_timeout(Duration::from_millis(200)).with_retry_count(0))).await;
    assert_error(&scene.results()[0], "it timed out after 200ms");
    eventually(async || Arc::strong_count(&held) == 1).await;
}

#[tokio::test]
async fn p10_a_blocking_body_is_told_abandoned_and_keeps_its_slot() {
    let call = || Reply::call("blocked", json!({}));
    let scene = Scene::new([call(), call(), done()]).configured(|config| config.max_tasks_per_tool(1));
    let (log, (release, released)) = (Log::<&str>::default(), mpsc::channel::<()>());
    let (seen, released) = (log.clone(), Mutex::new(released));
    let blocked = ToolDef::from_blocking_fn("blocked", "Block.", move |(): (), ctx| {
        if seen.entries().is_empty() {
            while !ctx.is_cancelled() {
                std::thread::sleep(Duration::from_millis(10));
            }
            seen.push("told");
            released.lock().unwrap().recv().unwrap_or_default();
        }
        seen.push("returned");
        Ok("late or second")
    });
    let agent =
        scene.agent().tool(blocked.with_timeout(Duration::from_secs(1)).with_retry_count(0)).build().unwrap();
    let handle = scene.runtime.start(&agent, "go").await.unwrap();

    eventually(async || scene.requests().len() == 2).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert_eq!(log.entries(), ["told"], "the second call must wait for the slot");
    release.send(()).unwrap();
    in_time(handle.result()).await.unwrap();
    assert_error(&scene.results()[0], "timed out");
    assert_eq!(scene.results()[1], value("late or second"));
}
