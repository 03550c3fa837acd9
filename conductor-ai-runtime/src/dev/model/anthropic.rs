//! The Messages API of anthropic.

use conductor_ai::ToolCall;
use serde_json::{Value, json};

use super::reply::Ending;
use super::request::{Transcript, list};
use super::stream::{Frame, arguments_text, words};
use super::{ModelRequest, Reply};

pub(super) fn read(body: Value) -> ModelRequest {
    let mut transcript = Transcript::of(&body);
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
    json!({
        "content": said.into_iter().chain(uses).collect::<Vec<_>>(),
        "stop_reason": stop_reason(reply),
        "usage": {"input_tokens": reply.usage.input, "output_tokens": reply.usage.output},
    })
}

pub(super) fn stream(reply: &Reply, calls: &[ToolCall]) -> Vec<Frame> {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if let Some(signature) = reply.signature() {
        let thoughts =
            words(&reply.reasoning).map(|word| json!({"type": "thinking_delta", "thinking": word}));
        let signature = json!({"type": "signature_delta", "signature": signature});
        blocks.push((json!({"type": "thinking", "thinking": ""}), thoughts.chain([signature]).collect()));
    }
    if !reply.text.is_empty() {
        let deltas = words(&reply.text).map(|word| json!({"type": "text_delta", "text": word}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    blocks.extend(calls.iter().map(|call| {
        let delta = json!({"type": "input_json_delta", "partial_json": arguments_text(call)});
        (json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}), vec![delta])
    }));

    let (input, cached) = (reply.usage.input, reply.usage.cached);
    let usage = json!({"input_tokens": input.saturating_sub(cached), "cache_read_input_tokens": cached});
    let mut frames = vec![Frame::event(
        &json!({"type": "message_start", "message": {"role": "assistant", "usage": usage}}),
    )];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        frames.push(Frame::event(
            &json!({"type": "content_block_start", "index": index, "content_block": block}),
        ));
        frames.extend(deltas.iter().map(|delta| {
            let frame = Frame::event(&json!({"type": "content_block_delta", "index": index, "delta": delta}));
            if delta["type"] == "signature_delta" { frame } else { frame.piece() }
        }));
        frames.push(Frame::event(&json!({"type": "content_block_stop", "index": index})));
    }
    let (delta, usage) =
        (json!({"stop_reason": stop_reason(reply)}), json!({"output_tokens": reply.usage.output}));
    frames.push(Frame::event(&json!({"type": "message_delta", "delta": delta, "usage": usage})));
    frames.push(Frame::event(&json!({"type": "message_stop"})));
    frames
}

fn stop_reason(reply: &Reply) -> &'static str {
    match reply.ending {
        Ending::CutOff => "max_tokens",
        Ending::Filtered => "refusal",
        Ending::Whole if reply.calls.is_empty() => "end_turn",
        Ending::Whole => "tool_use",
    }
}
