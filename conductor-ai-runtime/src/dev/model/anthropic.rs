//! The Messages API of anthropic.

use conductor_ai::ToolCall;
use serde_json::{Value, json};

use super::request::{Transcript, list};
use super::{ModelRequest, Reply};

pub(super) fn read(body: Value) -> ModelRequest {
    let mut transcript = Transcript::default();
    transcript.say(&Value::Null, &body["system"]);
    for message in list(&body["messages"]) {
        if message["content"].is_string() {
            transcript.say(&message["role"], &message["content"]);
        }
        for block in list(&message["content"]) {
            match block["type"].as_str() {
                Some("tool_use") => transcript.call(&block["id"], &block["name"], &block["input"]),
                Some("tool_result") => transcript.result(&block["tool_use_id"], &block["content"]),
                Some("text") => transcript.say(&message["role"], &block["text"]),
                _ => {}
            }
        }
    }
    ModelRequest::new(transcript, body, "input_schema")
}

pub(super) fn write(reply: &Reply, calls: &[ToolCall]) -> Value {
    let said = (!reply.text.is_empty()).then(|| json!({"type": "text", "text": reply.text}));
    let uses = calls
        .iter()
        .map(|call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}));
    let stop_reason = match calls {
        _ if reply.is_cut_off => "max_tokens",
        [] => "end_turn",
        _ => "tool_use",
    };
    json!({
        "content": said.into_iter().chain(uses).collect::<Vec<_>>(),
        "stop_reason": stop_reason,
        "usage": {"input_tokens": reply.usage.0, "output_tokens": reply.usage.1},
    })
}
