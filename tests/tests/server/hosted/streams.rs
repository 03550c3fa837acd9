//! Streams that real endpoints send, and the scripted model does not.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::{Json, Router};
use conductor_ai::ModelErrorKind;
use conductor_ai_runtime::Outcome;
use conductor_ai_tests::web::serve;
use conductor_ai_tests::{Log, Scene, assert_mentions, model, value};
use serde_json::{Value, json};

use super::{ANTHROPIC, OPENAI};
use crate::tools::echo;

/// A scene whose model sends these events, a list for each request, and the bodies of those requests.
async fn streaming(name: &str, replies: Value) -> (Scene, Log<Value>) {
    let replies: VecDeque<Vec<Value>> = serde_json::from_value(replies).unwrap();
    let (replies, log) = (Arc::new(Mutex::new(replies)), Log::default());
    let seen = log.clone();
    let answer = async move |Json(body): Json<Value>| {
        seen.push(body);
        let frame =
            |data: Value| format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or("message"));
        let frames: String = replies.lock().unwrap().pop_front().unwrap().into_iter().map(frame).collect();
        ([("content-type", "text/event-stream")], frames)
    };
    let url = serve(Router::new().fallback(answer)).await;
    (Scene::with(|_| model().hosted(name).base_url(url), []), log)
}

fn chunk(delta: &Value, reason: Option<&str>) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": reason}]})
}

#[tokio::test]
async fn a_call_runs_once_whatever_its_index_and_a_stream_needs_no_last_mark() {
    for index in [json!(1), json!(null), json!(u32::MAX)] {
        let call =
            json!({"index": index, "id": "a", "function": {"name": "echo", "arguments": r#"{"text":"a"}"#}});
        let usage = json!({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}});
        let replies = json!([
            [chunk(&json!({"tool_calls": [call]}), Some("stop"))],
            [chunk(&json!({"content": "done"}), Some("stop")), usage],
        ]);
        let (scene, _) = streaming("openai/llama-4", replies).await;
        let result = scene.run(scene.agent().tool(echo::tool())).await;
        let results: Vec<_> = result.tool_calls().iter().map(|call| call.result.clone()).collect();
        assert_eq!((result.text(), results, result.usage().total()), ("done", vec![value("a")], 7));
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_or_in_an_error_is_asked_for_again() {
    let gemini = |reason, text| json!([{"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": reason}]}]);
    let claude = json!([
        {"type": "content_block_delta", "delta": {"text": "done"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4}}},
        {"type": "message_stop"},
    ]);
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let said = |text, reason| json!([chunk(&json!({"content": text}), reason)]);
    for (name, replies, reasoning) in [
        (OPENAI, json!([said("do", None), said("done", Some("stop"))]), 0),
        (ANTHROPIC, json!([[claude[0], overloaded], [claude[0]], claude]), 4),
        ("gemini/gemini-3-pro", json!([gemini("MALFORMED_FUNCTION_CALL", ""), gemini("STOP", "done")]), 0),
    ] {
        let (scene, _) = streaming(name, replies).await;
        let result = scene.run(scene.agent()).await;
        assert_eq!((result.text(), result.usage().reasoning), ("done", reasoning), "{name}");
    }
}

#[tokio::test]
async fn a_refusal_in_the_providers_own_words_is_no_answer() {
    let completed =
        json!({"type": "response.completed", "response": {"id": "r", "status": "completed", "model": "m"}});
    for (name, reply) in [
        (OPENAI, json!([chunk(&json!({"refusal": "NOT THAT"}), Some("stop"))])),
        ("openai/gpt-5", json!([{"type": "response.refusal.delta", "delta": "NOT THAT"}, completed])),
        ("gemini/gemini-3-pro", json!([{"promptFeedback": {"blockReason": "NOT THAT"}}])),
    ] {
        let (scene, _) = streaming(name, json!([reply])).await;
        let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
        assert_eq!(error.outcome(), Some(&Outcome::CutOff), "{error}");
        assert_mentions(&error, "NOT THAT");
    }
}

#[tokio::test]
async fn the_phase_of_a_message_goes_back_to_openai() {
    let finished = |item| json!({"type": "response.output_item.done", "item": item});
    let completed =
        json!({"type": "response.completed", "response": {"id": "r", "status": "completed", "model": "m"}});
    let first = json!([
        {"type": "response.output_text.delta", "delta": "I will look."},
        finished(json!({"type": "message", "phase": "commentary"})),
        finished(json!({"type": "function_call", "call_id": "a", "name": "echo", "arguments": r#"{"text":"a"}"#})),
        completed,
    ]);
    let (scene, sent) = streaming("openai/gpt-5.3-codex", json!([first, [completed]])).await;
    scene.run(scene.agent().tool(echo::tool())).await;
    assert_eq!(
        sent.entries()[1]["input"][1],
        json!({"role": "assistant", "content": "I will look.", "phase": "commentary"})
    );
}

#[tokio::test]
async fn a_base_url_that_leads_to_a_web_page_fails_at_once() {
    for name in conductor_ai_tests::HOSTED_MODELS {
        let requests = Log::<()>::default();
        let seen = requests.clone();
        let page = async move || {
            seen.push(());
            axum::response::Html("<html>Sign in</html>")
        };
        let url = serve(Router::new().fallback(page)).await;
        let scene = Scene::with(|_| model().hosted(name).base_url(&url), []);
        let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
        assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::Other, "{error}");
        assert_mentions(&error, "check the base URL");
        assert_eq!(requests.entries().len(), 1, "{name}");
    }
}
