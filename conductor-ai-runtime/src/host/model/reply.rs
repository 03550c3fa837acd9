//! Makes a provider's response the turn's record.

use std::collections::HashSet;

use conductor_ai::__runtime::{MAX_ARGUMENT_DEPTH, is_too_deep};
use conductor_ai::provider::{Finish, Response};
use conductor_ai::{Message, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::protocol::limits::OUT_OF_TOKENS;
use crate::protocol::record::{End, EndKind, Progress, Record};

/// `earlier` is the conversation, in which no other call may have the id of one of the reply's.
pub(crate) fn record(response: Response, model: &str, earlier: &[Message], turn: usize) -> Record {
    let Response { mut reply, finish, .. } = response;
    if let Some(reasoning) = &mut reply.reasoning {
        model.clone_into(&mut reasoning.model);
    }
    let end = why_cut_off(finish).map(cut_off);
    let replies = earlier
        .iter()
        .filter_map(|message| if let Message::Assistant(reply) = message { Some(reply) } else { None });
    let mut ids: HashSet<String> =
        replies.flat_map(|reply| &reply.tool_calls).map(|call| call.id.clone()).collect();
    let mut calls = Vec::new();
    for mut call in reply.tool_calls.into_iter().filter(|_| end.is_none()) {
        let mut spare_ids = (calls.len()..).map(|index| format!("call_{turn}_{index}"));
        while call.id.is_empty() || !ids.insert(call.id.clone()) {
            call.id = spare_ids.next().unwrap_or_default();
        }
        calls.push(checked(call));
    }
    Record { text: reply.text, calls, reasoning: reply.reasoning, end, ..Record::default() }
}

pub(crate) fn why_cut_off(finish: Finish) -> Option<String> {
    Some(match finish {
        Finish::Whole => return None,
        Finish::ContextFull => "the model's context window is full; send it less".to_owned(),
        Finish::Filtered(words) => {
            format!("the provider's content filter or a refusal ended the reply ({words})")
        }
        _ => OUT_OF_TOKENS.to_owned(),
    })
}

pub(crate) fn cut_off(reason: String) -> End {
    End { kind: EndKind::CutOff, reason, guardrail: String::new(), text: None }
}

/// A call whose arguments are garbled does not run, and has an error for the model as its result.
fn checked(mut call: ToolCall) -> Progress {
    match arguments_in(std::mem::replace(&mut call.arguments, json!({}))) {
        Ok(arguments) => ToolCall::new(call.id, call.name, arguments).into(),
        Err(problem) => Progress {
            result: Some(ToolResult::Error(format!("Invalid arguments: {problem}"))),
            ..call.into()
        },
    }
}

fn arguments_in(given: Value) -> Result<Value, String> {
    let arguments = match given {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) => {
            serde_json::from_str(&text).map_err(|error| format!("they are not JSON ({error})"))?
        }
        other => other,
    };
    match arguments {
        Value::Null => Ok(json!({})),
        _ if is_too_deep(&arguments, MAX_ARGUMENT_DEPTH) => {
            Err(format!("they are nested more than {MAX_ARGUMENT_DEPTH} levels deep"))
        }
        Value::Object(_) => Ok(arguments),
        _ => Err("they must be a JSON object".to_owned()),
    }
}
