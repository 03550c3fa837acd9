//! The Chat Completions API of openai, which many others copy.

use conductor_ai::ToolCall;
use serde_json::{Value, json};

use super::reply::Ending;
use super::request::{Transcript, list};
use super::stream::{Frame, arguments_text, words};
use super::{ModelRequest, Reply};

pub(super) fn read(body: Value) -> ModelRequest {
    let mut transcript = Transcript::of(&body);
    for message in list(&body["messages"]) {
        if message["role"] == "tool" {
            transcript.result(&message["tool_call_id"], &message["content"]);
        } else {
            transcript.say(&message["role"], &message["content"]);
        }
        for call in list(&message["tool_calls"]) {
            transcript.call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
        }
    }
    ModelRequest::new(transcript, body, "parameters")
}

pub(super) fn stream(reply: &Reply, calls: &[ToolCall]) -> Vec<Frame> {
    let chunk = |delta: Value, reason: Option<&str>| {
        Frame::event(&json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}))
    };
    let thoughts = words(&reply.reasoning).map(|word| json!({"reasoning_content": word}));
    let said = words(&reply.text).map(|word| json!({"content": word}));
    let mut frames: Vec<Frame> = thoughts.chain(said).map(|delta| chunk(delta, None).piece()).collect();
    for (index, call) in calls.iter().enumerate() {
        let head = json!({"index": index, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": ""}});
        let rest = json!({"index": index, "function": {"arguments": arguments_text(call)}});
        frames.extend([
            chunk(json!({"tool_calls": [head]}), None),
            chunk(json!({"tool_calls": [rest]}), None).piece(),
        ]);
    }
    let reason = match reply.ending {
        Ending::CutOff => "length",
        Ending::Filtered => "content_filter",
        Ending::Whole if calls.is_empty() => "stop",
        Ending::Whole => "tool_calls",
    };
    let usage = json!({
        "prompt_tokens": reply.usage.input,
        "completion_tokens": reply.usage.output,
        "total_tokens": reply.usage.input.saturating_add(reply.usage.output),
        "prompt_tokens_details": {"cached_tokens": reply.usage.cached},
        "completion_tokens_details": {"reasoning_tokens": reply.usage.reasoning},
    });
    frames.push(chunk(json!({}), Some(reason)));
    frames.extend([Frame::event(&json!({"choices": [], "usage": usage})), Frame::raw("data: [DONE]\n\n")]);
    frames
}
