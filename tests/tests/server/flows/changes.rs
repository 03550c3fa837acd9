//! Code that changes while a run is open.

use conductor_ai::{Agent, Flow, FlowError};
use conductor_ai_runtime::{Outcome, RunHandle};
use conductor_ai_tests::{Log, Stage, assert_mentions, done, in_time, plain_tool};
use serde_json::json;

use super::{left_waiting, next_wait, note};

/// Takes a step for each of the `names`, and at "ask" waits for a person.
fn version(test: &Stage, log: &Log<String>, names: &'static [&'static str]) -> Agent {
    async fn take(flow: &Flow, log: &Log<String>, name: &str) -> Result<String, FlowError> {
        match name.split_once(' ') {
            _ if name == "ask" => flow.ask::<bool>("Go on?").await.map(|_| String::new()),
            Some(("patched", name)) if flow.patched("extra") => note(flow, log, name).await,
            Some(("patched", _)) => Ok(String::new()),
            Some(("call", city)) => flow.call("look", json!({"city": city})).await,
            _ => note(flow, log, name).await,
        }
    }
    let look = conductor_ai::ToolDef::from_fn(
        "look",
        "Look.",
        async |city: std::collections::BTreeMap<String, String>, _| Ok(city["city"].clone()),
    );
    let (log, look) = (
        log.clone(),
        look.with_input_schema(json!({"type": "object", "properties": {"city": {"type": "string"}}})),
    );
    let flow = test.team("changing").tool(look).flow(async move |flow: Flow, (): ()| {
        let mut results = Vec::new();
        for name in names {
            results.push(take(&flow, &log, name).await?);
        }
        Ok(results.concat())
    });
    flow.build().unwrap()
}

async fn answered(test: &Stage, flow: &Agent, id: &str) -> RunHandle {
    next_wait(&test.runtime().handle(id)).await.approve("").await.unwrap();
    test.runtime().attach(flow, id).await.unwrap()
}

#[tokio::test]
async fn code_that_differs_fails_with_both_sides_and_a_retry_goes_on_once_it_is_mended() {
    let (test, log) = (Stage::default(), Log::default());
    let first = || version(&test, &log, &["a", "call Paris", "ask", "c"]);
    let id = left_waiting(&test, &first()).await;
    next_wait(&test.runtime().handle(&id)).await.approve("").await.unwrap();
    let changes: [(&[&str], &str); 4] = [
        (
            &["b", "call Paris", "ask"],
            "at step 1: the journal has the step `a`, and the code has the step `b`",
        ),
        (
            &["a", "call Rome", "ask"],
            r#"the call to `look` with `{"city":"Paris"}`, and the code has the call to `look` with `{"city":"Rome"}`"#,
        ),
        (
            &["a", "call Paris", "b", "ask"],
            "at step 3: the journal has the question with `Go on?`, and the code has the step `b`",
        ),
        (&["a"], "and the code has no step there"),
    ];
    for (index, (names, difference)) in changes.into_iter().enumerate() {
        let handle = test.runtime().attach(&version(&test, &log, names), &id).await.unwrap();
        let handle = if index == 0 { handle } else { handle.retry().await.unwrap() };
        let error = in_time(handle.result()).await.unwrap_err();
        assert_eq!(error.outcome(), Some(&Outcome::Failed));
        assert_mentions(&error, difference);
    }
    let mended = test.runtime().attach(&first(), &id).await.unwrap().retry().await.unwrap();
    assert_eq!(in_time(mended.result()).await.unwrap().text(), "aParisc");
    assert_eq!(log.entries(), ["a", "c"]);
}

#[tokio::test]
async fn a_patch_is_taken_by_the_runs_that_have_not_passed_it_and_can_be_taken_out() {
    let (test, log) = (Stage::default(), Log::default());
    let patched = version(&test, &log, &["a", "patched x", "ask", "patched y", "z"]);
    let old = left_waiting(&test, &version(&test, &log, &["a", "ask"])).await;
    let new = left_waiting(&test, &patched).await;
    assert_eq!(in_time(answered(&test, &patched, &old).await.result()).await.unwrap().text(), "az");
    let plain = version(&test, &log, &["a", "x", "ask", "y", "z"]);
    assert_eq!(in_time(answered(&test, &plain, &new).await.result()).await.unwrap().text(), "axyz");
}

#[tokio::test]
async fn an_open_run_can_use_an_agent_and_a_tool_that_it_began_without() {
    let test = Stage::default();
    let before = test.team("growing").flow(async |flow: Flow, (): ()| flow.ask::<bool>("Go on?").await);
    let id = left_waiting(&test, &before.build().unwrap()).await;
    let helper = test.agent("helper", [done()]).instructions("Be new.").build().unwrap();
    let (name, tool) =
        (helper.name().to_owned(), plain_tool("pay", async |_| Ok(json!("paid"))).with_approval_required());
    let after = test.team("growing").uses([&helper]).tool(tool).flow(async move |flow: Flow, (): ()| {
        flow.ask::<bool>("Go on?").await?;
        Ok([flow.agent(&name, "Help.").await?, flow.call("pay", ()).await?])
    });
    let handle = answered(&test, &after.build().unwrap(), &id).await;
    next_wait(&handle).await.approve("").await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap().text(), r#"["done","paid"]"#);
    assert_eq!(test.requests("helper")[0].messages[0].text(), Some("Be new."));
}
