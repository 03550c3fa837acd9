//! The replies of the chat API of ollama. Its requests read like those of `chat_completions`.

use conductor_ai::ToolCall;
use serde_json::{Value, json};

use super::Reply;
use super::reply::Ending;
use super::stream::{Frame, words};

pub(super) fn write(reply: &Reply, calls: &[ToolCall]) -> Value {
    let calls: Vec<_> = calls.iter().map(function).collect();
    let message = json!({"role": "assistant", "content": reply.text, "tool_calls": (!calls.is_empty()).then_some(calls)});
    last_line(reply, &message)
}

pub(super) fn stream(reply: &Reply, calls: &[ToolCall]) -> Vec<Frame> {
    let thoughts =
        words(&reply.reasoning).map(|word| json!({"role": "assistant", "content": "", "thinking": word}));
    let said = words(&reply.text).map(|word| json!({"role": "assistant", "content": word}));
    let calls =
        calls.iter().map(|call| json!({"role": "assistant", "content": "", "tool_calls": [function(call)]}));
    let line = |value: Value| Frame::raw(format!("{value}\n"));
    let pieces = thoughts
        .chain(said)
        .chain(calls)
        .map(|message| line(json!({"message": message, "done": false})).piece());
    pieces.chain([line(last_line(reply, &json!({"role": "assistant", "content": ""})))]).collect()
}

fn function(call: &ToolCall) -> Value {
    json!({"function": {"name": call.name, "arguments": call.arguments}})
}

fn last_line(reply: &Reply, message: &Value) -> Value {
    json!({
        "model": "scripted",
        "message": message,
        "done": true,
        "done_reason": if reply.ending == Ending::CutOff { "length" } else { "stop" },
        "prompt_eval_count": reply.usage.input,
        "eval_count": reply.usage.output,
    })
}
