//! Whose code runs.

use std::time::Duration;

use conductor_ai::{Agent, Guardrail, ToolDef, Verdict};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Health, Status};
use conductor_ai_tests::{Stage, assert_mentions, by_engine, eventually, in_time};
use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::oneshot;

use super::{Gate, tool};

/// Calls its tool `who`, and answers with the result.
fn asking(test: &Stage, who: ToolDef) -> conductor_ai::AgentBuilder {
    let agent = test.agent("asker", []).tool(who);
    test.scripted().respond_with("asker", |request| match request.tool_results().first() {
        Some(result) => Reply::text(json!(result)["value"].as_str().unwrap_or("an error")),
        None => Reply::call("who", json!({})),
    });
    agent
}

fn saying(name: String) -> ToolDef {
    tool("who", move |_| std::future::ready(Ok(name.clone().into())))
}

/// It serves until it is dropped.
async fn replica(test: &Stage, build: &str, agent: &Agent) -> oneshot::Sender<()> {
    let (runtime, (stop, stopped)) =
        (AgentRuntime::new(test.config().build_id(build)).unwrap(), oneshot::channel());
    let (serving, agent) = (runtime.clone(), agent.clone());
    tokio::spawn(async move { serving.serve([&agent], stopped).await.unwrap() });
    eventually(async || runtime.health() == Health::Serving).await;
    stop
}

#[tokio::test(flavor = "multi_thread")]
async fn each_users_run_reaches_only_its_own_closure_even_beside_a_worker() {
    let test = Stage::default();
    let _worker =
        replica(&test, "one", &asking(&test, saying("the worker".to_owned())).build().unwrap()).await;
    let runs = (0..40).map(async |user| {
        let agent = asking(&test, saying(format!("user {user}")).with_approval_required()).build().unwrap();
        let runtime = AgentRuntime::new(test.config().build_id("one")).unwrap();
        let id = runtime.start(&agent, "go").await.unwrap().execution_id().to_owned();
        drop(runtime);
        let handle = test.runtime().handle(id);
        handle.next_wait().await.unwrap().unwrap().approve("").await.unwrap();
        assert_eq!(handle.result().await.unwrap().text(), format!("user {user}"));
    });
    in_time(join_all(runs)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_old_build_never_judges_a_new_run_and_a_rollback_strands_none() {
    let test = Stage::default();
    let with_rule = |asks: bool| {
        let who = saying(format!("asks: {asks}"))
            .with_approval_when(move |_: serde_json::Value, _| std::future::ready(Ok(asks)));
        asking(&test, who).build().unwrap()
    };
    let (lax, strict, client) = (with_rule(false), with_rule(true), test.runtime().client());
    let (_old, new) = (replica(&test, "old", &lax).await, replica(&test, "new", &strict).await);
    assert_eq!(client.versions(lax.name()).await.unwrap().len(), 1, "only the closures differ");
    let handles =
        join_all((0..20).map(async |_| client.start_deployed(lax.name(), "go").await.unwrap())).await;
    for handle in &handles {
        assert!(in_time(handle.next_wait()).await.unwrap().is_some(), "the old rule has let a new run pass");
    }

    drop(new);
    let _back = replica(&test, "old", &lax).await;
    for handle in &handles {
        handle.approve("").await.unwrap();
        in_time(handle.result()).await.unwrap();
    }
}

#[tokio::test]
async fn code_that_lacks_a_check_of_a_run_does_not_serve_it() {
    let test = Stage::default();
    let plain = || asking(&test, saying("me".to_owned()));
    let guarded = plain()
        .output_guardrail(Guardrail::from_blocking_fn("polite", |_, _| Ok(Verdict::Pass)))
        .build()
        .unwrap();
    let (plain, client) = (plain().build().unwrap(), test.runtime().client());
    client.deploy(&guarded).await.unwrap();
    let handle = client.start_deployed(guarded.name(), "go").await.unwrap();
    assert_mentions(
        &test.runtime().attach(&plain, handle.execution_id()).await.unwrap_err(),
        "the output guardrail `polite`",
    );

    let _lacking = replica(&test, "old", &plain).await;
    assert_eq!(
        in_time(client.start_deployed(plain.name(), "go").await.unwrap().result()).await.unwrap().text(),
        "me"
    );
    let hint = async || handle.result_within(Duration::from_millis(600)).await.unwrap_err().to_string();
    eventually(async || {
        hint().await.contains(by_engine("the output guardrail `polite`", "no worker has taken it"))
    })
    .await;
    let _fit = replica(&test, "new", &guarded).await;
    assert_eq!(in_time(handle.result()).await.unwrap().text(), "me");
}

#[tokio::test]
async fn a_shutdown_hands_a_run_back_and_only_attach_takes_a_stateful_one() {
    for is_stateful in [false, true] {
        let (test, gate) = (Stage::default(), Gate::default());
        let agent =
            asking(&test, if is_stateful { gate.tool("who").with_stateful() } else { gate.tool("who") })
                .build()
                .unwrap();
        let first = AgentRuntime::new(test.config().shutdown_grace(Duration::ZERO)).unwrap();
        let id = first.start(&agent, "go").await.unwrap().execution_id().to_owned();
        gate.reached(1).await;
        first.shutdown().await;
        assert_eq!(
            (first.health(), first.handle(&id).status().await.unwrap()),
            (Health::Idle, Status::Running)
        );

        gate.open();
        let other = test.runtime();
        let served = in_time(other.serve([&agent], other.handle(&id).result())).await;
        assert_eq!(served.err().map(|error| error.kind()), is_stateful.then_some(ErrorKind::NotServed));
        let handle = other.attach(&agent, &id).await.unwrap();
        assert_eq!(in_time(handle.result()).await.unwrap().text(), "through");
    }
}

#[tokio::test]
async fn a_tool_that_blocks_the_executor_is_not_run_again() {
    let (test, keys) = (Stage::default(), conductor_ai_tests::Log::<String>::default());
    let seen = keys.clone();
    let blocking = tool("who", move |ctx| {
        seen.push(ctx.idempotency_key());
        std::thread::sleep(Duration::from_millis(2500));
        std::future::ready(Ok("slow".into()))
    });
    let agent = asking(&test, blocking).build().unwrap();
    let runtime = AgentRuntime::new(test.config().lease(Duration::from_secs(1))).unwrap();
    let _other = replica(&test, "one", &agent).await;
    assert_eq!((runtime.run(&agent, "go").await.unwrap().text(), keys.entries().len()), ("slow", 1));
}

#[tokio::test]
async fn nor_does_it_fail_or_retry_one_that_it_finds_by_its_key() {
    let test = Stage::default();
    let plain = || asking(&test, saying("me".to_owned()));
    let guarded = plain().output_guardrail(Guardrail::from_blocking_fn("polite", |_, _| Ok(Verdict::Pass)));
    let (client, input) =
        (test.runtime().client(), conductor_ai_runtime::RunInput::new("go").idempotency_key("k"));
    client.deploy(&guarded.build().unwrap()).await.unwrap();
    let plain = plain().build().unwrap();
    client.start_deployed(plain.name(), input.clone()).await.unwrap();

    let found = test.runtime().start(&plain, input).await.unwrap();
    assert_mentions(
        &found.result_within(Duration::from_millis(300)).await.unwrap_err(),
        "no worker has taken it",
    );
    found.cancel("").await.unwrap();
    assert_mentions(&found.retry().await.unwrap_err(), "the output guardrail `polite`");
}
