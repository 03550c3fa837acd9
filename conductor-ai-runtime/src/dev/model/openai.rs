//! The Responses API of openai.

use conductor_ai::ToolCall;
use serde_json::{Value, json};

use super::reply::Ending;
use super::request::{Transcript, list};
use super::stream::{Frame, arguments_text, words};
use super::{ModelRequest, Reply};
use crate::random_id;

pub(super) fn read(body: Value) -> ModelRequest {
    let mut transcript = Transcript::of(&body);
    transcript.say(&Value::Null, &body["instructions"]);
    for item in list(&body["input"]) {
        match item["type"].as_str() {
            Some("function_call") => transcript.call(&item["call_id"], &item["name"], &item["arguments"]),
            Some("function_call_output") => transcript.result(&item["call_id"], &item["output"]),
            Some("reasoning") => {}
            _ => transcript.say(&item["role"], &item["content"]),
        }
    }
    ModelRequest::new(transcript, body, "parameters")
}

pub(super) fn write(reply: &Reply, calls: &[ToolCall]) -> Value {
    let said = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]});
    let calls = calls.iter().map(|call| {
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments_text(call)})
    });
    let reason = match reply.ending {
        Ending::CutOff => Some("max_output_tokens"),
        Ending::Filtered => Some("content_filter"),
        Ending::Whole => None,
    };
    json!({
        "id": format!("resp_{}", random_id()),
        "model": "scripted",
        "status": if reason.is_some() { "incomplete" } else { "completed" },
        "incomplete_details": reason.map(|reason| json!({"reason": reason})),
        "output": (!reply.text.is_empty()).then_some(said).into_iter().chain(calls).collect::<Vec<_>>(),
        "usage": {
            "input_tokens": reply.usage.input,
            "output_tokens": reply.usage.output,
            "total_tokens": reply.usage.input.saturating_add(reply.usage.output),
            "input_tokens_details": {"cached_tokens": reply.usage.cached},
            "output_tokens_details": {"reasoning_tokens": reply.usage.reasoning},
        },
    })
}

pub(super) fn stream(reply: &Reply, calls: &[ToolCall]) -> Vec<Frame> {
    let response = write(reply, calls);
    let reasoning = reply.signature().map(|signature| {
        let summary = json!([{"type": "summary_text", "text": reply.reasoning}]);
        json!({"type": "reasoning", "id": format!("rs_{}", random_id()), "summary": summary, "encrypted_content": signature})
    });
    let mut frames = vec![Frame::event(&json!({"type": "response.created"}))];
    for (index, item) in reasoning.iter().chain(list(&response["output"])).enumerate() {
        let (kind, pieces): (_, Vec<&str>) = match item["type"].as_str() {
            Some("reasoning") => ("reasoning_summary_text", words(&reply.reasoning).collect()),
            Some("message") => ("output_text", words(&reply.text).collect()),
            _ => ("function_call_arguments", item["arguments"].as_str().into_iter().collect()),
        };
        let stage = |kind: &str, item: &Value| {
            Frame::event(&json!({"type": kind, "output_index": index, "item": item}))
        };
        let delta =
            |piece| json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": piece});
        let mut begun = item.clone();
        begun
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|key, _| !["content", "arguments"].contains(&key.as_str())));
        frames.push(stage("response.output_item.added", &begun));
        frames.extend(pieces.into_iter().map(|piece| Frame::event(&delta(piece)).piece()));
        frames.push(stage("response.output_item.done", item));
    }
    let kind = if reply.ending == Ending::Whole { "response.completed" } else { "response.incomplete" };
    frames.push(Frame::event(&json!({"type": kind, "response": response})));
    frames
}
