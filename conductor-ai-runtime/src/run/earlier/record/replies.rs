//! What a model was sent and has replied, whether the server or our worker has called it.

use std::collections::BTreeMap;

use conductor_ai::__runtime::Position;
use conductor_ai::{ModelReply, ToolCall, ToolResult};
use serde_json::Value;

use crate::client::TaskRecord;
use crate::journal::{ModelUse, Reply};
use crate::protocol::sealed::{NOTHING, unseal};
use crate::run::earlier::protocol::history::{hosted_reply, is_agents_model_call, requested_calls};
use crate::run::earlier::protocol::meter::{ModelNames, usage_of};
use crate::run::earlier::protocol::record::Record;
use crate::run::earlier::protocol::step::{MODEL_TASK, Step};

/// What `agent` calls its model for in `task`, if it does.
pub(super) fn model_use(task: &TaskRecord, agent: &str) -> Option<ModelUse> {
    let reference = &task.reference_task_name;
    is_agents_model_call(task, agent).then(|| match () {
        () if Step::Model.is(reference) => ModelUse::Reply,
        () if Step::RouterModel.is(reference) => ModelUse::Route,
        () if Step::FinalModel.is(reference) => ModelUse::SumUp,
        // What it has summarised is in the compaction that follows.
        () => ModelUse::Summary { from: 0, limit: 0 },
    })
}

/// If `task` is a call that a model has answered. Its `cut_off` is a finish reason, as traces name it.
pub(super) fn reply_of(task: &TaskRecord, models: &ModelNames) -> Option<Reply> {
    let (model, usage) = usage_of(task, models)?;
    let (cut_off, (reply, garbled)) = if task.task_type == MODEL_TASK {
        let cut_off = match task.output_data["finishReason"].as_str() {
            Some("LENGTH" | "MAX_TOKENS") => Some("length"),
            Some("CONTENT_FILTER") => Some("content_filter"),
            _ => None,
        };
        (cut_off, (reply(&text_of(&task.output_data["result"]), requested_calls(task)), BTreeMap::new()))
    } else {
        let record = hosted_reply(task).unwrap_or_default();
        (record.end.as_ref().map(|_| "length"), parts_of(record))
    };
    Some(Reply { model, reply, usage, garbled, cut_off: cut_off.map(str::to_owned), ..Reply::default() })
}

/// The reply as `task` has passed it on, if a script or a hook has had it there, with the results that its calls have.
pub(super) fn reply_on_its_way(task: &TaskRecord) -> Option<(ModelReply, BTreeMap<usize, ToolResult>)> {
    let reference = &task.reference_task_name;
    let record = if Step::Reply.is(reference) || Step::NextSteps.is(reference) {
        unseal(task.output_data["selectedCase"].as_str()?).ok()
    } else {
        Step::Hook(Position::AfterModel).is(reference).then(|| hosted_reply(task))?
    };
    record.map(parts_of)
}

fn parts_of(record: Record) -> (ModelReply, BTreeMap<usize, ToolResult>) {
    let results = record
        .calls
        .iter()
        .enumerate()
        .filter_map(|(index, made)| Some((index, made.result.clone()?)))
        .collect();
    let mut reply = reply(&record.text, record.calls.into_iter().map(|made| made.call));
    reply.reasoning = record.reasoning;
    (reply, results)
}

fn reply(text: &str, calls: impl Iterator<Item = ToolCall>) -> ModelReply {
    let mut reply = ModelReply::new(text);
    reply.tool_calls = calls.collect();
    reply
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace(NOTHING, ""),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}
