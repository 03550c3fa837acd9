//! Gives each call its result, and each result its call. A history or a hook may have left one out, which every
//! provider refuses.

use conductor_ai::{Message, ToolCall, ToolResult};

use crate::protocol::prompts::result_text;

const NO_RESULT: &str = "The result of this call is not known.";
const NO_START: &str = "(The start of this conversation is left out.)";

pub(super) fn paired(messages: Vec<Message>) -> Vec<Message> {
    let mut paired = Vec::with_capacity(messages.len());
    let mut messages = messages.into_iter().peekable();
    while let Some(message) = messages.next() {
        let calls =
            if let Message::Assistant(reply) = &message { reply.tool_calls.clone() } else { Vec::new() };
        if !calls.is_empty() && paired.iter().all(|earlier| matches!(earlier, Message::System { .. })) {
            paired.push(Message::user(NO_START));
        }
        paired.push(as_text_if_result(message));
        let mut following: Vec<Message> =
            std::iter::from_fn(|| messages.next_if(|next| !matches!(next, Message::Assistant(_)))).collect();
        paired.extend(calls.iter().map(|call| take_result(call, &mut following)));
        paired.extend(following.into_iter().map(as_text_if_result));
    }
    paired
}

fn take_result(call: &ToolCall, messages: &mut Vec<Message>) -> Message {
    let is_result =
        |message: &Message| matches!(message, Message::Tool { call_id, .. } if *call_id == call.id);
    match messages.iter().position(is_result) {
        Some(index) => messages.remove(index),
        None => Message::tool(call, ToolResult::Error(NO_RESULT.to_owned())),
    }
}

fn as_text_if_result(message: Message) -> Message {
    match message {
        Message::Tool { name, result, .. } => Message::user(format!(
            "(An earlier call of the tool `{name}` gave this result.)\n{}",
            result_text(&result)
        )),
        other => other,
    }
}
