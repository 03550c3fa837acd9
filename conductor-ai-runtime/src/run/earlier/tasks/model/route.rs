//! Chooses a reply's way through the workflow.

use conductor_ai::{ModelError, ToolResult};
use serde_json::json;

use crate::host::model::reply::cut_off;
use crate::protocol::limits::{MAX_REPLY_BYTES, reply_too_large, stored_size};
use crate::protocol::sealed::seal;
use crate::run::earlier::protocol::limits::MAX_SHORTCUT_BYTES;
use crate::run::earlier::protocol::model_call::{ANSWER, FULL_TURN, ReplyLimits, Settings, Shortcuts};
use crate::run::earlier::protocol::record::{Progress, Record};
use crate::run::earlier::protocol::step::lone_call;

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
