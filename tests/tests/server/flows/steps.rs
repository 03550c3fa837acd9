//! Steps, their errors, and several at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use conductor_ai::{Flow, RetryPolicy, ToolError};
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Event, Outcome, RunInput, RunQuery};
use conductor_ai_tests::{Log, Stage, TOKEN, assert_mentions, in_time, value};
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use serde_json::json;

use super::{next_wait, note, run, start};
use crate::mended::Gate;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, Debug, PartialEq)]
struct Basket {
    prices: Vec<u32>,
}

#[tokio::test]
async fn a_flow_has_a_typed_input_and_answer_and_its_steps_have_a_context_and_events() {
    let test = Stage::default();
    let flow = test.team("till").credentials(["TOKEN"]).flow(async |flow: Flow, basket: Basket| {
        let total = flow
            .step("add", async |ctx| {
                let total = basket.prices.iter().sum::<u32>() + ctx.state().get::<u32>("fee")?.unwrap();
                ctx.state().set("total", total)?;
                Ok(total)
            })
            .await?;
        let secret: String =
            flow.step("leak", async |ctx| Ok(ctx.credential("TOKEN")?.expose().to_owned())).await?;
        assert_ne!(secret, TOKEN);
        Ok(Basket { prices: vec![total] })
    });
    let (flow, input) =
        (flow.build().unwrap(), RunInput::json(Basket { prices: vec![1, 2] }).state("fee", 4));
    let refused = test.runtime().start(&flow, r#"{"prices": ["one"]}"#).await.unwrap_err();
    assert_eq!((refused.kind(), refused.execution_id()), (ErrorKind::Invalid, None));
    assert_mentions(&refused, "Basket`: prices[0]: invalid type");
    assert_eq!(test.runtime().client().start(&flow, "{}").await.unwrap_err().kind(), ErrorKind::NotServed);

    let handle = test.runtime().start(&flow, input).await.unwrap();
    let events: Vec<_> = in_time(handle.events().map(|event| json!(event)).collect()).await;
    let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["step_began", "step_ended", "step_began", "step_ended", "text", "ended"]);
    let Event::StepEnded { name, result, .. } = serde_json::from_value(events[1].clone()).unwrap() else {
        panic!()
    };
    assert_eq!((&*name, result), ("add", value(7)));
    let result = handle.result().await.unwrap();
    assert_eq!(result.json::<Basket>().unwrap(), Basket { prices: vec![7] });
    assert_eq!(json!(result.state().to_map()), json!({"fee": 4, "total": 7}));
    conductor_ai_tests::eventually(async || {
        test.runtime().client().runs(RunQuery::agent(flow.name())).count().await == 1
    })
    .await;
}

#[tokio::test]
async fn a_step_is_retried_under_one_key_and_a_retry_of_the_run_takes_only_the_one_that_failed() {
    let (test, log, keys, is_mended) =
        (Stage::default(), Log::default(), Log::<String>::default(), Arc::new(AtomicBool::new(false)));
    let own = (log.clone(), keys.clone(), Arc::clone(&is_mended));
    let flow = test.team("payer").flow(async move |flow: Flow, (): ()| {
        let (log, keys, is_mended) = &own;
        let handled = flow.step("handled", async |_| Err::<(), _>(ToolError::terminal("no stock"))).await;
        note(&flow, log, &handled.unwrap_err().to_string()).await?;
        let paying = flow.with_retries(1, Duration::from_millis(10), RetryPolicy::Fixed);
        paying
            .step("pay", async |ctx| {
                keys.push(ctx.idempotency_key());
                assert!(is_mended.load(SeqCst), "the bank is down");
                Ok(())
            })
            .await?;
        note(&flow, log, "receipt").await
    });
    let handle = start(&test, flow).await;
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::Failed));
    assert_mentions(&error, "the step `pay` failed: it panicked: the bank is down");
    is_mended.store(true, SeqCst);
    assert_eq!(in_time(handle.retry().await.unwrap().result()).await.unwrap().text(), "receipt");
    assert_eq!(log.entries(), ["the step `handled` failed: no stock", "receipt"]);
    assert_eq!(keys.entries(), vec![keys.entries()[0].clone(); 3]);
}

#[tokio::test]
async fn map_keeps_to_its_limit_and_its_order_and_mail_interrupts_no_step() {
    let (test, began, holders) = (Stage::default(), Log::<(u64, usize)>::default(), Arc::new(()));
    let log = began.clone();
    let flow = test.team("mapper").flow(async move |flow: Flow, (): ()| {
        let squares = flow.map(0..40_u64, 4, async |flow, number| {
            flow.step("square", async |_| {
                let holding = Arc::clone(&holders);
                log.push((number, Arc::strong_count(&holding)));
                tokio::time::sleep(Duration::from_millis(10 + number * 7 % 30)).await;
                Ok(number * number)
            })
            .await
        });
        squares.await
    });
    let handle = start(&test, flow).await;
    let other = AgentRuntime::new(test.config()).unwrap().handle(handle.execution_id());
    let mailing = async {
        while other.send_message("noise").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let (result, ()) = in_time(async { tokio::join!(handle.result(), mailing) }).await;
    assert_eq!(
        result.unwrap().json::<Vec<u64>>().unwrap(),
        (0..40).map(|number| number * number).collect::<Vec<_>>()
    );
    // The definition and the running function hold one each.
    assert_eq!(
        (began.entries().len(), began.entries().iter().map(|(_, holders)| holders - 2).max()),
        (40, Some(4))
    );
}

#[tokio::test]
async fn the_loser_of_a_race_is_abandoned_and_a_timeout_ends_the_run_as_one() {
    let (test, gate) = (Stage::default(), Gate::default());
    let flow = test.team("racer").flow(async move |flow: Flow, (): ()| {
        let stuck = || {
            flow.step("stuck", async |ctx| {
                gate.pass(ctx.idempotency_key()).await;
                Ok("stuck".to_owned())
            })
        };
        let quick = flow.step("quick", async |_| {
            gate.reached(1).await;
            Ok("quick".to_owned())
        });
        assert_eq!(flow.race(stuck(), quick).await?, "quick");
        flow.timeout(Duration::from_millis(200), stuck()).await
    });
    let handle = start(&test, flow).await;
    let ended = handle.events().filter_map(async |event| match event {
        Event::StepEnded { name, result, .. } => Some((name, result == value("quick"))),
        _ => None,
    });
    let ended: Vec<_> = in_time(ended.collect()).await;
    assert_eq!(json!(ended), json!([["quick", true], ["stuck", false], ["stuck", false]]));
    assert_eq!(handle.result().await.unwrap_err().outcome(), Some(&Outcome::TimedOut));
}

#[tokio::test]
async fn a_long_result_reaches_the_function_whole_and_too_long_an_answer_is_an_error() {
    let test = Stage::default();
    let log = conductor_ai_tests::plain_tool("log", async |_| Ok(json!(vec!["a row"; 100_000])));
    let flow = test.team("reader").tool(log).flow(async |flow: Flow, (): ()| {
        let lines: String = flow.step("read", async |_| Ok("\u{e9} line\n".repeat(300_000))).await?;
        let rows: Vec<String> = flow.call("log", ()).await?;
        assert!(lines == "\u{e9} line\n".repeat(300_000) && rows.len() == 100_000);
        Ok(lines)
    });
    assert_mentions(
        &run(&test, flow, "go").await.unwrap_err(),
        "the answer has 2400000 bytes, and the limit is 1048576",
    );
}

#[tokio::test]
async fn a_function_that_misbehaves_fails_its_run_with_the_remedy() {
    let test = Stage::default();
    let flow = test.team("careless").flow(async |flow: Flow, mistake: String| {
        match &*mistake {
            "sleep" => tokio::time::sleep(Duration::from_millis(1)).await,
            "nest" => {
                flow.step("outer", async |_| Ok(flow.sleep(Duration::ZERO).await.is_ok())).await.map(drop)?
            }
            "agent" => drop(flow.agent("nobody", "go").await),
            "tool" => drop(flow.call::<()>("nothing", ()).await),
            "limit" => drop(flow.map([1], 0, async |_, _| Ok(())).await?),
            "own" => drop("x".parse::<u8>()?),
            _ => panic!("oops"),
        }
        Ok(())
    });
    for (mistake, remedy) in [
        ("sleep", "awaits something that is no step"),
        ("nest", "uses the `Flow` inside a step"),
        ("agent", "it has no `nobody`, but []; add that with `uses`"),
        ("tool", "it has no `nothing`, but []; add that with `tool`"),
        ("limit", "give at least 1"),
        ("own", "invalid digit"),
        ("panic", "it panicked: oops"),
    ] {
        let error = run(&test, flow.clone(), mistake).await.unwrap_err();
        assert_eq!(error.outcome(), Some(&Outcome::Failed));
        assert_mentions(&error, remedy);
    }
}

#[tokio::test]
async fn a_pause_a_cancel_and_a_stop_hold_a_flow_between_its_steps() {
    let (test, log, gate) = (Stage::default(), Log::default(), Gate::default());
    let own = (log.clone(), gate.clone());
    let flow = test.team("steered").flow(async move |flow: Flow, (): ()| {
        let (log, gate) = &own;
        note(&flow, log, "first").await?;
        flow.step("held", async |ctx| {
            gate.pass(ctx.idempotency_key()).await;
            Ok(())
        })
        .await?;
        note(&flow, log, "last").await
    });
    let handle = start(&test, flow).await;
    gate.reached(1).await;
    assert_eq!(handle.signal("Hello.").await.unwrap_err().kind(), ErrorKind::NotRunning);
    handle.cancel("").await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap_err().outcome(), Some(&Outcome::Cancelled));
    let handle = handle.retry().await.unwrap();
    gate.reached(2).await;
    handle.pause().await.unwrap();
    handle.stop().await.unwrap();
    gate.open();
    handle.resume().await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap_err().outcome(), Some(&Outcome::Stopped));
    assert_eq!(log.entries(), ["first"]);
}

#[tokio::test]
async fn a_retry_also_takes_a_step_whose_error_has_waited_for_another_step() {
    let (test, log, is_mended) = (Stage::default(), Log::default(), Arc::new(AtomicBool::new(false)));
    let own = (log.clone(), Arc::clone(&is_mended));
    let flow = test.team("joiner").flow(async move |flow: Flow, (): ()| {
        let (log, is_mended) = &own;
        let failing = flow
            .step("pay", async |_| is_mended.load(SeqCst).then_some(()).ok_or(ToolError::terminal("down")));
        let (paid, answer) = tokio::join!(failing, flow.ask::<bool>("Well?"));
        paid?;
        note(&flow, log, &answer?.to_string()).await
    });
    let handle = start(&test, flow).await;
    let ended = handle.events().filter(|event| std::future::ready(matches!(event, Event::StepEnded { .. })));
    in_time(ended.take(1).count()).await;
    next_wait(&handle).await.approve("").await.unwrap();
    assert_mentions(&in_time(handle.result()).await.unwrap_err(), "down");
    is_mended.store(true, SeqCst);
    assert_eq!(in_time(handle.retry().await.unwrap().result()).await.unwrap().text(), "true");
    assert_eq!(log.entries(), ["true"]);
}

#[tokio::test]
async fn steps_that_are_not_being_awaited_keep_out_none_that_is() {
    let (test, log) = (Stage::default(), Log::default());
    let flow = test.team("buffered").flow(async move |flow: Flow, (): ()| {
        let mut open: FuturesOrdered<_> = FuturesOrdered::new();
        for name in ["a", "b", "c"] {
            open.push_back(note(&flow, &log, name));
        }
        let mut saved = String::new();
        while let Some(name) = open.next().await {
            saved += &note(&flow, &log, &name?.to_uppercase()).await?;
        }
        Ok(saved)
    });
    let runtime = AgentRuntime::new(test.config().max_tasks(1)).unwrap();
    assert_eq!(in_time(runtime.run(&flow.build().unwrap(), "go")).await.unwrap().text(), "ABC");
}
