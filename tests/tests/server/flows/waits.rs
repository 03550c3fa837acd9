//! Questions, messages and sleeps.

use std::time::{Duration, Instant};

use conductor_ai::{Agent, Flow, OnDeadline};
use conductor_ai_runtime::dev::AgentTest;
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Event, Outcome, WaitKind};
use conductor_ai_tests::{Log, Scene, Stage, assert_mentions, in_time, post, until_shown};
use futures_util::StreamExt;
use serde_json::json;

use super::{left_waiting, next_wait, note, run, start};
use crate::routes;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    cents: u32,
}

#[tokio::test]
async fn a_question_takes_only_an_answer_of_its_type() {
    let test = Stage::default();
    let flow = test.team("asker").flow(async |flow: Flow, (): ()| {
        let refund: Refund = flow.ask("How much?").await?;
        let (yes, no): (bool, bool) = (flow.ask("Yes?").await?, flow.ask("No?").await?);
        let was_rejected = flow.ask::<String>("Why?").await.is_err_and(|error| error.is_rejected());
        flow.ask::<u8>(&json!([refund, yes, no, was_rejected]).to_string()).await
    });
    let handle = start(&test, flow).await;
    let wait = next_wait(&handle).await;
    let WaitKind::Question { question, call, .. } = wait.kind() else { panic!("{wait:?}") };
    assert_eq!((&**question, &call.arguments["schema"]["required"]), ("How much?", &json!(["cents"])));
    for (answered, problem) in [
        (wait.approve("").await, "takes `respond`"),
        (wait.respond(json!({"cents": "many"})).await, "answer.cents"),
        (wait.respond(json!({"cents": 5, "euros": 1})).await, "euros"),
    ] {
        let error = answered.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_mentions(&error, problem);
    }
    wait.respond(json!({"cents": 500})).await.unwrap();
    assert_eq!(wait.respond(json!({"cents": 9})).await.unwrap_err().kind(), ErrorKind::NothingWaiting);
    next_wait(&handle).await.approve("").await.unwrap();
    for _ in 0..3 {
        next_wait(&handle).await.reject("Not now.").await.unwrap();
    }
    let events = json!(handle.events_after("").unwrap().map(|event| json!(event)).collect::<Vec<_>>().await);
    assert_mentions(&events, r#"[{\"cents\":500},true,false,true]"#);
    let count = |kind| events.as_array().unwrap().iter().filter(|event| event["type"] == kind).count();
    assert_eq!([count("tool_call"), count("wait_ended"), count("tool_result")], [5; 3]);
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::Rejected));
    assert_mentions(&error, "Not now.");
}

#[tokio::test]
async fn messages_come_in_their_order() {
    let test = Stage::default();
    let flow = test.team("listener").flow(async |flow: Flow, (): ()| {
        let heard: (String, Refund, u8) =
            (flow.message().await?, flow.message().await?, flow.message().await?);
        Ok(heard)
    });
    let handle = start(&test, flow).await;
    next_wait(&handle).await.respond("first").await.unwrap();
    for message in [json!({"cents": 2}), json!(3)] {
        handle.send_message(message).await.unwrap();
    }
    assert_eq!(in_time(handle.result()).await.unwrap().text(), r#"["first",{"cents":2},3]"#);
}

#[tokio::test]
async fn a_wait_for_a_message_has_its_deadline() {
    let test = Stage::default();
    let flow = test.team("listener").wait_deadline(Duration::from_secs(1), OnDeadline::Deny).flow(
        async |flow: Flow, (): ()| Ok(flow.message::<u8>().await.is_err_and(|error| error.is_timeout())),
    );
    assert_eq!(in_time(start(&test, flow).await.result()).await.unwrap().text(), "true");
}

#[tokio::test]
async fn an_answer_that_was_taken_while_no_process_was_up_beats_its_timeout() {
    let test = Stage::default();
    let flow = test
        .team("patient")
        .flow(async |flow: Flow, (): ()| flow.timeout(DAY, flow.ask::<bool>("Well?")).await);
    let flow = flow.build().unwrap();
    let id = left_waiting(&test, &flow).await;
    Stage::skip(&test.runtime().handle(&id), DAY).await;
    next_wait(&test.runtime().handle(&id)).await.approve("").await.unwrap();
    assert_eq!(
        in_time(test.runtime().attach(&flow, &id).await.unwrap().result()).await.unwrap().text(),
        "true"
    );
}

#[tokio::test]
async fn flows_that_sleep_hold_no_slot_and_wake_in_another_process_with_their_clock_and_their_numbers() {
    let (scene, log) = (Scene::new([]).configured(|config| config.max_tasks(1)), Log::<String>::default());
    let noted = log.clone();
    let flow = Agent::builder(&scene.name).flow(async move |flow: Flow, seconds: u64| {
        let (began, number) = (flow.now(), flow.random());
        let first = note(&flow, &noted, &format!("{began:?} {number}")).await?;
        for _ in 0..2 {
            flow.sleep(Duration::from_secs(seconds)).await?;
        }
        Ok((first, flow.now().duration_since(began)?.as_secs() >= 2 * seconds))
    });
    let (flow, first) = (flow.build().unwrap(), AgentRuntime::new(scene.config()).unwrap());
    let (began, early) = (Instant::now(), first.start(&flow, "2").await.unwrap());
    in_time(
        early.events().filter(|event| std::future::ready(matches!(event, Event::Sleeping { .. }))).next(),
    )
    .await;
    first.shutdown().await;
    let serving = async {
        let for_a_day = scene.runtime.client().start_deployed(&scene.name, "86400").await.unwrap();
        let result = in_time(scene.runtime.handle(early.execution_id()).result()).await.unwrap();
        for_a_day.cancel("").await.unwrap();
        result
    };
    let (noted, has_slept): (String, bool) = scene.serving(&flow, serving).await.json().unwrap();
    assert!(has_slept && began.elapsed() >= Duration::from_secs(4));
    assert_eq!((log.entries().len(), &log.entries()[0]), (2, &noted));
    assert_ne!(log.entries()[1].rsplit(' ').next(), noted.rsplit(' ').next());
}

#[tokio::test]
async fn in_a_test_a_sleep_takes_no_time_and_a_timeout_waits_to_be_skipped() {
    let test = AgentTest::in_memory().await.unwrap();
    let flow = Agent::builder(test.name("sleeper")).flow(async |flow: Flow, (): ()| {
        let began = flow.now();
        flow.sleep(DAY).await?;
        let answers = [
            flow.timeout(DAY, flow.ask::<bool>("One?")).await.ok(),
            flow.timeout(DAY, flow.ask::<bool>("Two?")).await.ok(),
        ];
        Ok((answers, flow.now().duration_since(began)?.as_secs() / DAY.as_secs()))
    });
    let handle = test.runtime().start(&flow.build().unwrap(), "go").await.unwrap();
    next_wait(&handle).await.approve("").await.unwrap();
    next_wait(&handle).await;
    test.skip(&handle, DAY).await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap().text(), "[[true,null],2]");
}

#[tokio::test]
async fn the_timeout_of_a_flow_counts_its_sleeps() {
    let test = Stage::default();
    let flow = test
        .team("hurried")
        .timeout(Duration::from_secs(1))
        .flow(async |flow: Flow, (): ()| flow.sleep(DAY).await);
    assert_eq!(run(&test, flow, "go").await.unwrap_err().outcome(), Some(&Outcome::TimedOut));
}

#[tokio::test]
async fn another_program_answers_a_question_within_a_timeout_through_the_servers_routes() {
    let scene = Scene::new([]);
    let flow = Agent::builder(&scene.name)
        .flow(async |flow: Flow, _: String| flow.timeout(DAY, flow.ask::<Refund>("How much?")).await);
    let answering = async {
        let id = routes::start(&scene, json!({})).await;
        for response in [json!("a lot"), json!({"cents": 5})] {
            let shown = routes::shown_wait(&id).await;
            assert_eq!(shown["inputData"]["question"], "How much?");
            post(&format!("agent/{id}/respond"), &json!({"response": response})).await;
        }
        assert_eq!(until_shown(&id, "COMPLETED").await["output"]["result"], r#"{"cents":5}"#);
    };
    scene.serving(&flow.build().unwrap(), answering).await;
}

#[tokio::test]
async fn a_late_retry_takes_the_next_message_in_place_of_an_unfit_one_within_what_is_left_of_its_timeout() {
    let test = Stage::default();
    let flow = test.team("picky").flow(async |flow: Flow, (): ()| {
        flow.timeout(Duration::from_secs(6), flow.message::<Refund>()).await
    });
    let handle = start(&test, flow).await;
    handle.send_message("hi").await.unwrap();
    assert_mentions(&in_time(handle.result()).await.unwrap_err(), "Refund");
    tokio::time::sleep(Duration::from_secs(6)).await;
    let handle = handle.retry().await.unwrap();
    next_wait(&handle).await.respond(json!({"cents": 1})).await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap().text(), r#"{"cents":1}"#);
}
