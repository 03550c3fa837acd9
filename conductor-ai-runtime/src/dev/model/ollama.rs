//! The replies of the chat API of ollama, which only the server calls. Its requests read like those of `chat_completions`.

use conductor_ai::ToolCall;
use serde_json::{Value, json};

use super::Reply;
use super::reply::Ending;

pub(super) fn write(reply: &Reply, calls: &[ToolCall]) -> Value {
    let calls: Vec<_> = calls.iter().map(function).collect();
    let message = json!({"role": "assistant", "content": reply.text, "tool_calls": (!calls.is_empty()).then_some(calls)});
    last_line(reply, &message)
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
