//! The chat API of ollama.

use conductor_ai::ToolCall;
use serde_json::{Value, json};

use super::request::{Transcript, list};
use super::{ModelRequest, Reply};

pub(super) fn read(body: Value) -> ModelRequest {
    let mut transcript = Transcript::default();
    for message in list(&body["messages"]) {
        if message["role"] == "tool" {
            transcript.result(&Value::Null, &message["content"]);
        } else {
            transcript.say(&message["role"], &message["content"]);
        }
        for call in list(&message["tool_calls"]) {
            transcript.call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
        }
    }
    ModelRequest::new(transcript, body, "parameters")
}

pub(super) fn write(reply: &Reply, calls: &[ToolCall]) -> Value {
    let calls: Vec<_> = calls
        .iter()
        .map(|call| json!({"function": {"name": call.name, "arguments": call.arguments}}))
        .collect();
    json!({
        "model": "scripted",
        "message": {"role": "assistant", "content": reply.text, "tool_calls": (!calls.is_empty()).then_some(calls)},
        "done": true,
        "done_reason": if reply.is_cut_off { "length" } else { "stop" },
        "prompt_eval_count": reply.usage.0,
        "eval_count": reply.usage.1,
    })
}
