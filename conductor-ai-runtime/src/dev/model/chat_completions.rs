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

pub(super) fn write(reply: &Reply, calls: &[ToolCall]) -> Value {
    let described = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments_text(call)}});
    let mut message = json!({"role": "assistant", "content": reply.text});
    if !calls.is_empty() {
        message["tool_calls"] = calls.iter().map(described).collect();
    }
    let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason(reply, calls)});
    json!({"object": "chat.completion", "choices": [choice], "usage": usage(reply)})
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
    frames.push(chunk(json!({}), Some(finish_reason(reply, calls))));
    let usage = json!({"choices": [], "usage": usage(reply)});
    frames.extend([Frame::event(&usage), Frame::raw("data: [DONE]\n\n")]);
    frames
}

fn finish_reason(reply: &Reply, calls: &[ToolCall]) -> &'static str {
    match reply.ending {
        Ending::CutOff => "length",
        Ending::Filtered => "content_filter",
        Ending::Whole if calls.is_empty() => "stop",
        Ending::Whole => "tool_calls",
    }
}

fn usage(Reply { usage, .. }: &Reply) -> Value {
    json!({
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input.saturating_add(usage.output),
        "prompt_tokens_details": {"cached_tokens": usage.cached},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    })
}
