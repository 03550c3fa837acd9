//! The Responses API of openai.

use conductor_ai::ToolCall;
use serde_json::{Value, json};

use super::request::{Transcript, list};
use super::{ModelRequest, Reply};

pub(super) fn read(body: Value) -> ModelRequest {
    let mut transcript = Transcript::default();
    transcript.say(&Value::Null, &body["instructions"]);
    for item in list(&body["input"]) {
        match item["type"].as_str() {
            Some("function_call") => transcript.call(&item["call_id"], &item["name"], &item["arguments"]),
            Some("function_call_output") => transcript.result(&item["call_id"], &item["output"]),
            _ => transcript.say(&item["role"], &item["content"]),
        }
    }
    ModelRequest::new(transcript, body, "parameters")
}

pub(super) fn write(reply: &Reply, calls: &[ToolCall]) -> Value {
    let said = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]});
    let calls = calls.iter().map(|call| {
        // A string stands for arguments that the model garbled.
        let arguments = call.arguments.as_str().map_or_else(|| call.arguments.to_string(), str::to_owned);
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
    });
    let (input, output) = reply.usage;
    json!({
        "id": format!("resp_{}", crate::random_id()),
        "status": if reply.is_cut_off { "incomplete" } else { "completed" },
        "incomplete_details": reply.is_cut_off.then(|| json!({"reason": "max_output_tokens"})),
        "output": (!reply.text.is_empty()).then_some(said).into_iter().chain(calls).collect::<Vec<_>>(),
        "usage": {"input_tokens": input, "output_tokens": output, "total_tokens": input.saturating_add(output)},
    })
}
