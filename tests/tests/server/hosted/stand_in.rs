//! An endpoint that gives the replies of real providers which the scripted model does not.

use std::collections::VecDeque;
use std::sync::Mutex;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use conductor_ai::Model;
use conductor_ai_tests::web::serve;
use conductor_ai_tests::{Log, Scene};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Sent {
    pub uri: String,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
}

/// A scene whose model `name` is answered by `answer`, and what it has been sent.
pub async fn answering(
    name: &str,
    answer: impl Fn(&Sent) -> Response + Send + Sync + 'static,
) -> (Scene, Log<Sent>) {
    let (log, answer) = (Log::default(), std::sync::Arc::new(answer));
    let seen = log.clone();
    let handle = async move |uri: Uri, headers: HeaderMap, text: String| {
        let sent = Sent { uri: uri.to_string(), headers, body: serde_json::from_str(&text).unwrap(), text };
        seen.push(sent.clone());
        answer(&sent)
    };
    let url = serve(Router::new().fallback(handle)).await;
    (Scene::with(|_| Model::hosted(name).base_url(url).api_key("dummy-key"), []), log)
}

/// The same, with these replies in their order.
pub async fn replying(name: &str, replies: impl IntoIterator<Item = Response>) -> (Scene, Log<Sent>) {
    let replies = Mutex::new(replies.into_iter().collect::<VecDeque<_>>());
    let next = move |_: &Sent| {
        replies.lock().unwrap().pop_front().unwrap_or_else(|| refusal(404, &json!("no reply is left")))
    };
    answering(name, next).await
}

/// A string is an event's data as it stands.
pub fn stream(events: &Value) -> Response {
    let frame = |event: &Value| {
        format!("data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), str::to_owned))
    };
    let frames: String = events.as_array().unwrap().iter().map(frame).collect();
    ([("content-type", "text/event-stream")], frames).into_response()
}

pub fn refusal(status: u16, error: &Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), json!({"error": error}).to_string()).into_response()
}

/// Of Chat Completions.
pub fn chunk(delta: &Value, reason: Option<&str>) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": reason}]})
}

pub fn chat(delta: &Value) -> Response {
    stream(&json!([chunk(delta, Some("stop")), "[DONE]"]))
}

pub fn chat_call(id: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": "echo", "arguments": r#"{"text": "a"}"#}})
}

/// A reply of the Messages API, whose texts and inputs come as deltas.
pub fn claude(blocks: &Value, reason: &str) -> Response {
    let mut events = vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": 10}}})];
    for (index, block) in blocks.as_array().unwrap().iter().enumerate() {
        let (mut start, mut deltas) = (block.clone(), Vec::new());
        for key in ["text", "thinking", "signature"].into_iter().filter(|key| block[key].is_string()) {
            deltas.push(
                json!({"type": format!("{key}_delta"), key: std::mem::replace(&mut start[key], json!(""))}),
            );
        }
        if block["input"].is_object() {
            deltas.push(json!({"type": "input_json_delta", "partial_json": std::mem::replace(&mut start["input"], json!({})).to_string()}));
        }
        if let Some(citations) = start.get_mut("citations").and_then(Value::as_array_mut) {
            deltas.extend(
                citations.drain(..).map(|citation| json!({"type": "citations_delta", "citation": citation})),
            );
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
    }
    events.push(
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}}),
    );
    events.push(json!({"type": "message_stop"}));
    stream(&events.into())
}

pub fn claude_says(text: &str) -> Response {
    claude(&json!([{"type": "text", "text": text}]), "end_turn")
}

/// A reply of the Responses API.
pub fn responses(items: &Value) -> Response {
    let mut events = Vec::new();
    for (index, item) in items.as_array().unwrap().iter().enumerate() {
        let begun = json!({"type": item["type"], "id": item["id"], "phase": item["phase"]});
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": begun}));
        let piece =
            |text| json!({"type": "response.output_text.delta", "output_index": index, "delta": text});
        events.extend(item["content"][0].get("text").map(piece));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    events.push(json!({"type": "response.completed", "response": {"status": "completed", "output": items}}));
    stream(&events.into())
}

pub fn message_item(id: &str, phase: &str, text: &str) -> Value {
    let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
    json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "phase": phase, "content": content})
}

pub fn gemini(parts: &Value, reason: &str) -> Response {
    let usage = json!({"promptTokenCount": 10, "candidatesTokenCount": 5});
    stream(
        &json!([{"candidates": [{"content": {"parts": parts}, "finishReason": reason}], "usageMetadata": usage}]),
    )
}

/// `value` without the marks for anthropic's cache, at any depth.
pub fn unmarked(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(unmarked).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| *key != "cache_control")
            .map(|(key, field)| (key, unmarked(field)))
            .collect(),
        leaf => leaf.clone(),
    }
}
