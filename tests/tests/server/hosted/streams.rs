//! Streams that real endpoints send, and the scripted model does not.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai::{Budget, Message, ModelErrorKind};
use conductor_ai_runtime::{BudgetLimit, Event, Outcome};
use conductor_ai_tests::{HOSTED_MODELS, Log, assert_mentions, in_time, value};
use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::json;

use super::stand_in::{
    answering, chat, chat_call, chunk, claude_says, gemini, message_item, replying, responses, stream,
};
use super::{ANTHROPIC, GEMINI, OPENAI, REASONER, all_events, shown, start};
use crate::tools::echo;

#[tokio::test]
async fn a_call_runs_once_whatever_its_index_and_a_stream_needs_no_last_mark() {
    let piece = |fields| chunk(&json!({"tool_calls": [fields]}), None);
    let first = json!({"index": 1, "id": "a", "function": {"name": "echo", "arguments": r#"{"text":"#}});
    let more = |arguments: &str| piece(json!({"function": {"arguments": arguments}}));
    let calling =
        json!([piece(first), more(r#""a"}"#), more(r#"{"text":"a"}"#), chunk(&json!({}), Some("stop"))]);
    // As LiteLLM sends it.
    let usage = json!({"choices": [{"delta": {}}], "usage": {"prompt_tokens": 5, "completion_tokens": 2}, "error": null});
    let answer = json!([chunk(&json!({"content": "done"}), Some("stop")), usage]);
    let (scene, _) = replying(OPENAI, [stream(&calling), stream(&answer)]).await;
    let result = scene.run(scene.agent().tool(echo::tool())).await;
    let results: Vec<_> = result.tool_calls().iter().map(|call| call.result.clone()).collect();
    assert_eq!((result.text(), results, result.usage().total()), ("done", vec![value("a")], 7));
}

#[tokio::test]
async fn two_calls_of_a_response_without_indexes_each_have_their_own_arguments() {
    let arguments = |text: &str| json!({"text": text}).to_string();
    let item = |id: &str, arguments: String| json!({"type": "function_call", "call_id": id, "name": "echo", "arguments": arguments});
    let begun = |id: &str| {
        [
            json!({"type": "response.output_item.added", "item": item(id, String::new())}),
            json!({"type": "response.function_call_arguments.delta", "item_id": id, "delta": arguments(id)}),
        ]
    };
    let whole = ["a", "b"].map(|id| item(id, arguments(id)));
    let done = whole.clone().map(|item| json!({"type": "response.output_item.done", "item": item}));
    let completed =
        |output: &[_]| vec![json!({"type": "response.completed", "response": {"output": output}})];
    let pieces = ["a", "b"].map(begun).concat();
    for events in [
        [&pieces[..], &done, &completed(&whole)].concat(),
        [pieces, completed(&[])].concat(),
        completed(&whole),
    ] {
        let answer = responses(&json!([message_item("m", "final_answer", "done")]));
        let (scene, _) = replying(REASONER, [stream(&events.into()), answer]).await;
        let result = scene.run(scene.agent().tool(echo::tool())).await;
        let found: Vec<_> =
            result.tool_calls().iter().map(|done| (&*done.call.id, done.result.clone())).collect();
        assert_eq!(found, [("a", value("a")), ("b", value("b"))]);
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_or_in_an_error_is_asked_for_again() {
    let half = chunk(&json!({"content": "do"}), None);
    let claudes = json!({"type": "content_block_delta", "delta": {"text": "do"}});
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let failed =
        json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oh."}}});
    let cases = [
        (OPENAI, json!([half])),
        (OPENAI, json!(["[DONE]"])),
        (OPENAI, json!([half, "{\"choices\": [{\"del"])),
        (OPENAI, json!([{"error_type": "overloaded", "error_message": "Busy."}, "[DONE]"])),
        (OPENAI, json!([half, chunk(&json!({}), Some("error")), "[DONE]"])),
        (OPENAI, json!([half, {"detail": "Upstream closed."}, "[DONE]"])),
        (OPENAI, json!([half, {"code": 500, "message": "Oh."}, chunk(&json!({}), Some("stop"))])),
        (OPENAI, json!([half, {"error": [{"message": "Oh."}]}, "[DONE]"])),
        (OPENAI, json!([half, "Internal Server Error", "[DONE]"])),
        (OPENAI, json!([format!("{half}\n\nerror: {{\"code\": 500}}"), "[DONE]"])),
        (ANTHROPIC, json!([claudes, overloaded])),
        (ANTHROPIC, json!([claudes])),
        (REASONER, json!([failed])),
        (GEMINI, json!([])),
    ];
    join_all(cases.map(async |(name, events)| {
        let answer = match name {
            OPENAI => chat(&json!({"content": "done"})),
            ANTHROPIC => claude_says("done"),
            REASONER => responses(&json!([message_item("m", "final_answer", "done")])),
            _ => gemini(&json!([{"text": "done"}]), "STOP"),
        };
        let (scene, sent) = replying(name, [stream(&events), answer]).await;
        assert_eq!((scene.run(scene.agent()).await.text(), sent.entries().len()), ("done", 2), "{events}");
    }))
    .await;
}

#[tokio::test]
async fn a_refusal_in_the_providers_own_words_is_no_answer() {
    let completed = json!({"type": "response.completed", "response": {"status": "completed"}});
    for (name, reply) in [
        (OPENAI, json!([chunk(&json!({"refusal": "NOT THAT"}), Some("stop"))])),
        (REASONER, json!([{"type": "response.refusal.delta", "delta": "NOT THAT"}, completed])),
        (GEMINI, json!([{"promptFeedback": {"blockReason": "NOT THAT"}}])),
    ] {
        let (scene, _) = replying(name, [stream(&reply)]).await;
        let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
        assert_eq!(error.outcome(), Some(&Outcome::CutOff), "{error}");
        assert_mentions(&error, "NOT THAT");
    }
}

#[tokio::test]
async fn commentary_is_no_part_of_the_answer_and_goes_back_with_its_phase() {
    let call = json!({"type": "function_call", "id": "fc", "call_id": "a", "name": "echo", "arguments": r#"{"text": "a"}"#});
    let calling = json!([message_item("m1", "commentary", "I will look."), call]);
    let answering =
        json!([message_item("m2", "commentary", "Found it."), message_item("m3", "final_answer", "Yes.")]);
    let (scene, sent) = replying(REASONER, [&calling, &answering, &answering].map(responses)).await;
    let handle = start(&scene, scene.agent().tool(echo::tool())).await;
    let events = all_events(&handle).await;
    assert_eq!(
        shown(&events).into_iter().map(|(_, text)| text).collect::<Vec<_>>(),
        ["I will look.", "Yes."]
    );
    assert!(!events.iter().any(|event| matches!(event, Event::Discard { .. })));

    let result = handle.result().await.unwrap();
    scene
        .try_run(scene.agent(), conductor_ai_runtime::RunInput::new("And?").history(result.messages()))
        .await
        .unwrap();
    let input = sent.entries()[2].body["input"].as_array().unwrap().clone();
    assert_eq!((result.text(), json!(input[1..3]), json!(input[4..6])), ("Yes.", calling, answering));
}

#[tokio::test]
async fn commentary_is_known_by_a_late_phase_and_before_a_message_with_none() {
    let (aside, mut answer) =
        (message_item("m1", "commentary", "Found it."), message_item("m2", "final_answer", "Yes."));
    let late = |item: &serde_json::Value| {
        let begun = json!({"type": "message", "id": item["id"]});
        [
            json!({"type": "response.output_item.added", "item": begun}),
            json!({"type": "response.output_text.delta", "delta": item["content"][0]["text"]}),
            json!({"type": "response.output_item.done", "item": item}),
        ]
    };
    let events = [&late(&aside)[..], &late(&answer), &[json!({"type": "response.completed"})]].concat();
    answer["phase"].take();
    for reply in [stream(&events.into()), responses(&json!([aside, answer]))] {
        let (scene, _) = replying(REASONER, [reply]).await;
        let handle = start(&scene, scene.agent()).await;
        assert_eq!(shown(&all_events(&handle).await), [(&*scene.name, "Yes.".to_owned())]);
        assert_eq!(handle.result().await.unwrap().text(), "Yes.");
    }
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Count {
    n: u8,
}

#[tokio::test]
async fn leading_reasoning_is_no_part_of_the_text_and_its_draft_is_no_answer() {
    let written = "<think>Perhaps\n```json\n{\"n\": 6}\n```</think>\n{\"n\": 12}";
    let pieces = written.split_inclusive(['h', 'k']).map(|piece| chunk(&json!({"content": piece}), None));
    let events = pieces.chain([chunk(&json!({}), Some("stop"))]).collect();
    let (scene, sent) = answering(OPENAI, move |_| stream(&events)).await;
    assert_eq!(
        scene.run(scene.agent().answer_type::<Count>()).await.json::<Count>().unwrap(),
        Count { n: 12 }
    );

    let result = scene.run(scene.agent()).await;
    let Message::Assistant(reply) = &result.messages()[1] else { panic!("{result:?}") };
    assert_eq!(
        (&*reply.text, &*reply.reasoning.as_ref().unwrap().text),
        ("{\"n\": 12}", "Perhaps\n```json\n{\"n\": 6}\n```")
    );
    scene
        .try_run(scene.agent(), conductor_ai_runtime::RunInput::new("And?").history(result.messages()))
        .await
        .unwrap();
    assert_eq!(sent.entries()[2].body["messages"][1], json!({"role": "assistant", "content": written}));
}

#[tokio::test]
async fn a_budget_ends_the_run_of_a_model_that_reports_no_tokens() {
    let (scene, sent) = answering(OPENAI, |_| chat(&json!({"tool_calls": [chat_call("")]}))).await;
    let agent = scene.agent().tool(echo::tool()).budget(Budget::new().total_tokens(500));
    let error = scene.try_run(agent, "go").await.unwrap_err();
    assert!(
        matches!(error.outcome(), Some(Outcome::OverBudget { limit: BudgetLimit::Tokens, .. })),
        "{error}"
    );
    assert!((2..8).contains(&sent.entries().len()), "{}", sent.entries().len());
    assert_eq!(error.progress().unwrap().usage().total(), 0);
}

#[tokio::test]
async fn a_mark_of_byte_order_and_a_character_cut_in_two_are_read() {
    let piece =
        |text: &str| format!("data: {{\"choices\": [{{\"delta\": {{\"content\": \"{text}\"}}}}]}}\r\n\r\n");
    let pieces =
        [piece(r"a \\ud83e \ud83e"), ": ping\n\n".to_owned(), piece(r"\udd80 \ud83e\udd80 \udd80")].concat();
    let (scene, _) = replying(OPENAI, [format!("\u{feff}{pieces}data: [DONE]").into_response()]).await;
    assert_eq!(scene.run(scene.agent()).await.text(), "a \\ud83e 🦀 🦀 \u{fffd}");
}

#[tokio::test]
async fn a_body_without_end_is_read_only_up_to_a_limit() {
    for (status, words) in
        [(StatusCode::BAD_REQUEST, "status 400: data: xxx"), (StatusCode::OK, "1048576 bytes")]
    {
        let written = Log::<()>::default();
        let writing = written.clone();
        let endless = futures_util::stream::repeat_with(move || {
            writing.push(());
            "x".repeat(1 << 20)
        });
        let body = futures_util::stream::iter(["data: ".to_owned()])
            .chain(endless.take(300))
            .map(Ok::<_, std::io::Error>);
        let (scene, _) = replying(OPENAI, [(status, Body::from_stream(body)).into_response()]).await;
        assert_mentions(&in_time(scene.try_run(scene.agent(), "go")).await.unwrap_err(), words);
        assert!(written.entries().len() < 100);
    }
}

#[tokio::test]
async fn a_base_url_that_leads_to_a_web_page_fails_at_once() {
    for name in HOSTED_MODELS {
        let (scene, sent) =
            answering(name, |_| axum::response::Html("<html>Sign in</html>").into_response()).await;
        let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
        assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::Other, "{error}");
        assert_mentions(&error, "check the base URL");
        assert_eq!(sent.entries().len(), 1, "{name}");
    }
}

#[tokio::test]
async fn events_of_any_shape_end_in_an_answer_or_an_error_and_never_in_a_panic() {
    const WORDS: [&str; 30] = [
        "type",
        "index",
        "delta",
        "text",
        "content",
        "content_block",
        "choices",
        "tool_calls",
        "function",
        "item",
        "response",
        "output",
        "candidates",
        "parts",
        "functionCall",
        "input",
        "usage",
        "partial_json",
        "message",
        "tool_use",
        "function_call",
        "content_block_start",
        "content_block_delta",
        "response.output_item.added",
        "response.output_item.done",
        "response.output_text.delta",
        "response.completed",
        "reasoning",
        "name",
        "citations",
    ];
    fn any(random: &mut fastrand::Rng, depth: usize) -> serde_json::Value {
        match random.u8(if depth == 0 { 0..3 } else { 0..8 }) {
            0 => json!(random.i8(..2)),
            1 | 2 => json!(random.choice(WORDS)),
            3 => json!([any(random, depth - 1)]),
            _ => (0..20)
                .map(|_| {
                    let (key, depth) = (WORDS[random.usize(..30)], (depth - 1) * random.usize(..4) / 3);
                    (key, any(random, depth))
                })
                .collect(),
        }
    }
    for (seed, name) in (0..).zip([OPENAI, REASONER, ANTHROPIC, GEMINI]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let events: Vec<_> = (0..400)
            .map(|_| any(&mut random, 4))
            .filter(|event| event["type"] != "response.completed")
            .collect();
        let (scene, _) = replying(name, [stream(&events.into())]).await;
        let agent = scene.agent().model(scene.model.clone().retry_for(std::time::Duration::ZERO));
        let error = scene.try_run(agent, "go").await.unwrap_err();
        assert!(error.model_error().is_some() && !error.to_string().contains("panicked"), "{error}");
    }
}
