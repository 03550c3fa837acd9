//! Tools that need approval.

use conductor_ai::{CallOverride, Message, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, ErrorKind, Outcome, Status, WaitKind};
use conductor_ai_tests::{Log, PROVIDERS, Scene, done, in_time, value};
use serde_json::{Value, json};

use crate::tools::echo;

/// A tool that takes an `amount`, and logs each that it is run with.
pub fn refund(log: &Log<Value>) -> ToolDef {
    let log = log.clone();
    let refund = ToolDef::from_blocking_fn("refund", "Refund.", move |args: Value, _| {
        log.push(args["amount"].clone());
        Ok("refunded")
    });
    refund.with_input_schema(
        json!({"type": "object", "properties": {"amount": {"type": "integer"}, "memo": {"type": "string"}}}),
    )
}

#[tokio::test]
async fn p13_a_call_waits_and_runs_once_it_is_approved() {
    for provider in PROVIDERS {
        let replies =
            [Reply::call("echo", json!({"text": "a"})), Reply::call("refund", json!({"amount": 500}))];
        let (scene, log) = (
            Scene::on(
                provider,
                replies.into_iter().chain([Reply::call("echo", json!({"text": "b"})), done()]),
            ),
            Log::default(),
        );
        let agent = scene.agent().tools([echo::tool(), refund(&log).with_approval_required()]).on_tool_start(
            async |call, _| {
                Ok((call.name == "refund").then(|| CallOverride::Arguments(json!({"amount": 50}))))
            },
        );
        let (handle, wait) = scene.run_to_wait(agent).await;

        let WaitKind::Approval { calls, .. } = wait.kind() else { panic!("{wait:?}") };
        assert_eq!((&*calls[0].name, &calls[0].arguments), ("refund", &json!({"amount": 50})));
        assert_eq!((handle.status().await.unwrap(), log.entries().len()), (Status::Waiting, 0));
        AgentClient::new(scene.config())
            .unwrap()
            .handle(handle.execution_id())
            .approve("Just this once.")
            .await
            .unwrap();
        in_time(handle.result()).await.unwrap();

        assert_eq!(
            (log.entries(), scene.results()),
            (vec![json!(50)], vec![value("a"), value("refunded"), value("b")])
        );
        let sent = scene.last_request().messages;
        let results_end =
            sent.iter().position(|message| matches!(message, Message::Tool { name, .. } if name == "refund"));
        assert_eq!(
            sent[results_end.unwrap() + 1].text(),
            Some("The calls were approved, with this comment: Just this once."),
            "{provider}"
        );
        assert_eq!(scene.last_request().body.to_string().matches("Just this once.").count(), 1);
    }
}

#[tokio::test]
async fn p13_a_rejection_runs_neither_call_and_gives_the_reason() {
    let calls = Reply::call("refund", json!({"amount": "1"})).and_call("refund", json!({"Amount": 2}));
    let (scene, log) = (Scene::new([calls]), Log::default());
    let (handle, wait) = scene.run_to_wait(scene.agent().tool(refund(&log).with_approval_required())).await;
    let WaitKind::Approval { calls, .. } = wait.kind() else { panic!("{wait:?}") };
    assert_eq!(calls.iter().map(|call| call.arguments["amount"].clone()).collect::<Vec<_>>(), [1, 2]);

    handle.reject("Too generous.").await.unwrap();
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!((error.outcome(), error.reason()), (Some(&Outcome::Rejected), Some("Too generous.")));
    assert_eq!((log.entries().len(), scene.requests().len()), (0, 1));
}

#[tokio::test]
async fn an_answer_never_goes_to_a_later_wait() {
    let call = |amount| Reply::call("refund", json!({"amount": amount}));
    let (scene, log) = (Scene::new([call(1), call(2)]), Log::default());
    let (handle, first) = scene.run_to_wait(scene.agent().tool(refund(&log).with_approval_required())).await;
    first.approve("").await.unwrap();
    let second = in_time(handle.next_wait()).await.unwrap().unwrap();

    assert_eq!(first.approve("").await.unwrap_err().kind(), ErrorKind::NothingWaiting);
    second.reject("").await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap_err().outcome(), Some(&Outcome::Rejected));
    assert_eq!(log.entries(), [1]);
    assert_eq!(handle.approve("").await.unwrap_err().kind(), ErrorKind::NothingWaiting);
}

#[tokio::test]
async fn run_reports_a_wait_and_goes_on_serving() {
    let (scene, log) = (Scene::calling("refund", json!({"amount": 1})), Log::default());
    let error =
        scene.try_run(scene.agent().tool(refund(&log).with_approval_required()), "go").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Waiting);

    let handle = scene.runtime.handle(error.execution_id().unwrap());
    handle.approve("").await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap().text(), "done");
    assert_eq!(log.entries(), [1]);
}
