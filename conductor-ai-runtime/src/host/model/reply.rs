//! Makes a provider's response the turn's record, and chooses the turn's way through the workflow.

use std::collections::HashSet;

use conductor_ai::__runtime::{MAX_ARGUMENT_DEPTH, is_too_deep};
use conductor_ai::provider::{Finish, Response};
use conductor_ai::{Message, ModelError, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::protocol::limits::{
    MAX_REPLY_BYTES, MAX_SHORTCUT_BYTES, OUT_OF_TOKENS, reply_too_large, stored_size,
};
use crate::protocol::model_call::{ANSWER, FULL_TURN, ReplyLimits, Settings, Shortcuts};
use crate::protocol::record::{End, EndKind, Progress, Record};
use crate::protocol::sealed::seal;
use crate::protocol::step::{CALL_STEP, lone_call};

/// `earlier` is the conversation, in which no other call may have the id of one of the reply's.
pub(super) fn record(response: Response, model: &str, earlier: &[Message], turn: usize) -> Record {
    let Response { mut reply, finish, .. } = response;
    if let Some(reasoning) = &mut reply.reasoning {
        model.clone_into(&mut reasoning.model);
    }
    let end = end_of(finish);
    let replies = earlier
        .iter()
        .filter_map(|message| if let Message::Assistant(reply) = message { Some(reply) } else { None });
    let mut ids: HashSet<String> =
        replies.flat_map(|reply| &reply.tool_calls).map(|call| call.id.clone()).collect();
    let mut calls = Vec::new();
    for mut call in reply.tool_calls.into_iter().filter(|_| end.is_none()) {
        let mut spare_ids = (calls.len()..).map(|index| format!("{CALL_STEP}{turn}_{index}"));
        while call.id.is_empty() || !ids.insert(call.id.clone()) {
            call.id = spare_ids.next().unwrap_or_default();
        }
        calls.push(checked(call));
    }
    Record { text: reply.text, calls, reasoning: reply.reasoning, end, ..Record::default() }
}

fn end_of(finish: Finish) -> Option<End> {
    let reason = match finish {
        Finish::Whole => return None,
        Finish::ContextFull => "the model's context window is full; send it less".to_owned(),
        Finish::Filtered(words) => {
            format!("the provider's content filter or a refusal ended the reply ({words})")
        }
        _ => OUT_OF_TOKENS.to_owned(),
    };
    Some(cut_off(reason))
}

fn cut_off(reason: String) -> End {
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

/// The record, sealed, and the case that it takes.
pub(super) fn routed(record: Record, settings: &Settings) -> Result<(String, String), ModelError> {
    let sealed =
        Some(seal(&record)).filter(|sealed| sealed.len() <= MAX_REPLY_BYTES).ok_or_else(reply_too_large)?;
    Ok(match shortcut(&record, &settings.shortcuts).filter(|_| stored_size(&sealed) <= MAX_SHORTCUT_BYTES) {
        Some(case) => (sealed, case),
        None => (seal(&within(record, settings.max_bytes)), FULL_TURN.to_owned()),
    })
}

fn shortcut(record: &Record, shortcuts: &Shortcuts) -> Option<String> {
    match &record.calls[..] {
        _ if record.end.is_some() => None,
        [] => shortcuts.has_answer.then(|| ANSWER.to_owned()),
        [Progress { call, result: None, .. }] => {
            shortcuts.ready.iter().position(|tool| *tool == call.name).map(lone_call)
        }
        _ => None,
    }
}

/// The record with an error for each call that is over its share, or else with an end.
fn within(mut record: Record, limits: ReplyLimits) -> Record {
    let (limit, count) =
        (if record.calls.is_empty() { limits.answer } else { limits.calls }, record.calls.len());
    if stored_size(&seal(&record)) <= limit {
        return record;
    }
    for call in record.calls.iter_mut().filter(|call| stored_size(&seal(call)) > limit / count) {
        let error =
            format!("Invalid arguments: the calls of one turn may take {limit} bytes. Send less at a time.");
        (call.call.arguments, call.result) = (json!({}), Some(ToolResult::Error(error)));
    }
    if stored_size(&seal(&record)) <= limit {
        return record;
    }
    let reason = format!(
        "the reply is over {limit} bytes, which is all that this agent's steps can hold; lower `max_tokens`"
    );
    Record { end: Some(cut_off(reason)), ..Record::default() }
}
