//! Guardrails on one tool.

use conductor_ai::{Guardrail, Http, OnFail, ToolDef, Verdict};
use conductor_ai_runtime::WaitKind;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Log, PROVIDERS, Scene, assert_error, done, in_time, model, value};
use serde_json::{Value, json};

use crate::approvals::refund;
use crate::guardrails::assert_refused;
use crate::tools::echo;

fn at_most_100() -> Guardrail {
    Guardrail::from_blocking_fn("limit", |arguments, _| {
        let too_much = serde_json::from_str::<Value>(&arguments)?["amount"].as_u64() > Some(100);
        Ok(if too_much { Verdict::fail("The limit is 100.") } else { Verdict::Pass })
    })
}

#[tokio::test]
async fn p24_an_input_guardrail_judges_its_tool_and_stops_one_call() {
    for provider in PROVIDERS {
        let calls = Reply::call("refund", json!({"amount": "500"}))
            .and_call("refund", json!({"amount": 5}))
            .and_call("refund", json!({"amount": 6, "memo": "a\nsecret"}))
            .and_call("echo", json!({"text": "secret"}));
        let (scene, log) = (Scene::on(provider, [calls, done()]), Log::default());
        let guarded = refund(&log)
            .with_input_guardrail(at_most_100())
            .with_input_guardrail(Guardrail::deny_pattern("s", r"\bsecret"));
        assert_eq!(scene.run(scene.agent().tools([guarded, echo::tool()])).await.text(), "done");

        let results = scene.results();
        assert_error(&results[0], "The call was refused. The limit is 100.");
        assert_error(&results[2], "The call was refused.");
        assert_eq!(
            (log.entries(), &results[1], &results[3]),
            (vec![json!(5)], &value("refunded"), &value("secret"))
        );
    }
}

#[tokio::test]
async fn p24_raising_runs_no_call_and_retries_are_bounded() {
    for (guardrail, turns, ran) in
        [(at_most_100().on_fail(OnFail::Raise), 1, 0), (at_most_100().max_retries(1), 2, 2)]
    {
        let (scene, log) = (Scene::new([]), Log::default());
        model().respond_with(&scene.name, |_| {
            Reply::call("refund", json!({"amount": 1})).and_call("refund", json!({"amount": 500}))
        });
        let error = scene
            .try_run(scene.agent().tool(refund(&log).with_input_guardrail(guardrail)), "go")
            .await
            .unwrap_err();
        assert_refused(&error, "limit");
        assert_eq!((scene.requests().len(), log.entries()), (turns, vec![json!(1); ran]));
    }
}

#[tokio::test]
async fn p24_a_guardrail_fixes_arguments_or_asks_a_person() {
    let call = |amount| Reply::call("refund", json!({"amount": amount}));
    let (scene, log) = (Scene::new([call(7), call(5), call(500), done()]), Log::default());
    let no_sevens =
        Guardrail::from_blocking_fn("sevens", |text, _| Ok(Verdict::fix("unlucky", text.replace('7', "8"))));
    let guarded = refund(&log)
        .with_input_guardrail(no_sevens)
        .with_input_guardrail(at_most_100().on_fail(OnFail::AskHuman));
    let (handle, wait) = scene.run_to_wait(scene.agent().tool(guarded)).await;

    assert!(
        matches!(wait.kind(), WaitKind::Approval { concerns, .. } if *concerns == ["The limit is 100."]),
        "{wait:?}"
    );
    assert_eq!(log.entries(), [8, 5]);
    wait.approve("").await.unwrap();
    in_time(handle.result()).await.unwrap();
    assert_eq!(log.entries(), [8, 5, 500]);
}

#[tokio::test]
async fn p25_an_output_guardrail_judges_a_result_before_the_model_sees_it() {
    for provider in PROVIDERS {
        let (url, received) =
            endpoint(json!({"owner": "ann@example.org", "bob@example.org": 1, "cy@example.org": 2})).await;
        let calls = Reply::call("owner", json!({})).and_call("leak", json!({})).and_call("fail", json!({}));
        let scene = Scene::on(provider, [calls, done()]);
        let emails = || Guardrail::deny_pattern("emails", r"\w+@example\.org");
        let leak = ToolDef::from_blocking_fn("leak", "Leak.", |(): (), _| Ok(["di@example.org"]));
        let fail = ToolDef::from_blocking_fn("fail", "Fail.", |(): (), _| {
            Err::<(), _>("ed@example.org is away".into())
        });
        let tools = [
            ToolDef::http("owner", "Look up.", Http::get(url))
                .with_output_guardrail(emails().replace_with("[email]")),
            leak.with_output_guardrail(emails()),
            fail.with_retry_count(0).with_output_guardrail(emails().replace_with("[email]")),
        ];
        let result = scene.run(scene.agent().tools(tools)).await;

        let results = scene.results();
        assert_eq!(
            results[0],
            value(json!({"status": 200, "body": {"owner": "[email]", "[email]": 1, "[email] (2)": 2}}))
        );
        assert_error(&results[1], "The result was refused.");
        assert_error(&results[2], "[email] is away");
        assert!(!format!("{}{result:?}", scene.everything_sent()).contains("@example"));
        assert_eq!(received.entries().len(), 1);
    }
}

#[tokio::test]
async fn p24_a_stray_key_passes_no_guardrail_and_a_refusal_is_not_judged_as_output() {
    let scene = Scene::calling("echo", json!({"text": "x@elsewhere.example", "note": "a@example.org"}));
    let ours = || Guardrail::require_pattern("ours", r"@example\.org$").message("Only our addresses.");
    scene
        .run(scene.agent().tool(
            echo::tool().with_input_guardrail(ours()).with_output_guardrail(ours().on_fail(OnFail::Raise)),
        ))
        .await;
    assert_error(&scene.results()[0], "The call was refused. Only our addresses.");
}
