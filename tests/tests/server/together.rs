//! All parts of the workflow in one run, since they can collide.

use std::sync::Arc;

use conductor_ai::{CallOverride, Guardrail, Http, ToolDef, Verdict};
use conductor_ai_runtime::WaitKind;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Log, PROVIDERS, Scene, assert_error, in_time, value};
use serde_json::json;

use crate::approvals::refund;
use crate::callbacks::Watcher;

#[tokio::test]
async fn hooks_guardrails_an_approval_and_both_kinds_of_call_in_one_run() {
    for provider in PROVIDERS {
        let (url, received) = endpoint(json!({"card": "4111"})).await;
        let calls = Reply::call("refund", json!({"amount": 500}))
            .and_call("lookup", json!({"order": "draft"}))
            .and_call("refund", json!({"amount": 1, "memo": "fraud"}));
        let (scene, log) = (
            Scene::on(provider, [calls, Reply::text("maybe"), Reply::text("Refunded to 4111")]),
            Log::default(),
        );
        let cards = || Guardrail::deny_pattern("cards", "4111").replace_with("[card]");
        let lookup = ToolDef::http("lookup", "Look up.", Http::post(url))
            .with_input_schema(json!({"type": "object", "properties": {"order": {"type": "string"}}}))
            .with_output_guardrail(cards());
        let sure =
            |text: String, _| Ok(if text == "maybe" { Verdict::fail("Be sure.") } else { Verdict::Pass });
        let watcher = Arc::new(Watcher::default());
        let agent = scene
            .agent()
            .tool(
                refund(&log)
                    .with_approval_required()
                    .with_input_guardrail(Guardrail::deny_pattern("fraud", "fraud")),
            )
            .tool(lookup)
            .callbacks(Arc::clone(&watcher))
            .on_agent_start(async |prompt, _| Ok(Some(prompt + " with 4111")))
            .on_tool_start(async |call, _| {
                Ok((call.name == "lookup").then(|| CallOverride::Arguments(json!({"order": "A1"}))))
            })
            .on_agent_end(async |answer, _| Ok(Some(answer + ".")))
            .input_guardrail(cards())
            .output_guardrail(Guardrail::from_blocking_fn("sure", sure))
            .output_guardrail(cards());
        let (handle, wait) = scene.run_to_wait(agent).await;

        let WaitKind::Approval { calls, .. } = wait.kind() else { panic!("{wait:?}") };
        assert_eq!(
            calls.iter().map(|call| &call.arguments).collect::<Vec<_>>(),
            [&json!({"amount": 500}), &json!({"order": "A1"})]
        );
        assert_eq!(received.entries().len(), 0);
        wait.approve("Go ahead.").await.unwrap();
        assert_eq!(in_time(handle.result()).await.unwrap().text(), "Refunded to [card].");

        assert_eq!((log.entries(), &received.entries()[0].body), (vec![json!(500)], &json!({"order": "A1"})));
        assert_eq!(
            scene.results()[..2],
            [value("refunded"), value(json!({"status": 200, "body": {"card": "[card]"}}))]
        );
        assert_error(&scene.results()[2], "The call was refused.");
        let sent = scene.last_request().messages;
        let said: Vec<&str> = sent.iter().filter_map(|message| message.text()).collect();
        let comment = "The calls were approved, with this comment: Go ahead.";
        assert_eq!(
            said,
            ["go with [card]", "", comment, "maybe", "That answer was refused. Be sure.\nAnswer again."],
            "{provider}"
        );
        let count = |hook: &str| watcher.0.entries().iter().filter(|entry| entry.starts_with(hook)).count();
        assert_eq!(
            ["agent start", "model start", "model end", "tool start", "tool end", "agent end"].map(count),
            [1, 3, 3, 3, 3, 1]
        );
    }
}
