//! What can be read from the server's record of a run.

use conductor_ai::__runtime::{model_task, router_task};
use conductor_ai::{TokenUsage, ToolCall};
use serde::Deserialize;

use super::model_call::{Answered, Retry};
use super::note::Note;
use super::payload::output;
use super::record::{End, Planned, Record, Start};
use super::step::{MODEL_TASK, Step};
use crate::client::{Execution, TaskRecord};
use crate::protocol::compaction::Compacted;
use crate::protocol::sealed::{NOTHING, unseal};
use crate::{Error, ErrorKind};

/// The first record, if the run is of a workflow that we generated.
pub(crate) fn start_of(execution: &Execution) -> Option<Start> {
    start_in(execution.tasks.first()?)
}

pub(crate) fn start_in(first: &TaskRecord) -> Option<Start> {
    unseal(first.output_data["selectedCase"].as_str()?).ok()
}

/// How it has ended, if that was by its own rules and without an answer.
pub(crate) fn end_of(execution: &Execution) -> Option<End> {
    unseal(execution.output["end"].as_str()?).ok()
}

pub(crate) fn unreadable(execution: &str, error: &serde_json::Error) -> Error {
    Error::new(ErrorKind::Server, format!("the record of execution {execution} cannot be read: {error}"))
}

/// The tokens in the output of the server's model task.
pub(crate) fn server_usage(task: &TaskRecord) -> TokenUsage {
    let mut usage = TokenUsage::default();
    [usage.input, usage.output, usage.reasoning] = ["promptTokens", "completionTokens", "reasoningTokens"]
        .map(|key| task.output_data[key].as_u64().unwrap_or(0));
    usage
}

/// From the input of the server's model task.
pub(crate) fn server_model_of(task: &TaskRecord) -> String {
    ["llmProvider", "model"]
        .map(|key| task.input_data[key].as_str().unwrap_or_default())
        .join("/")
        .replace(NOTHING, "")
}

/// Who has replied, if `task` is a finished call to a hosted model.
pub(crate) fn answered(task: &TaskRecord) -> Option<Answered> {
    Answered::deserialize(task.output_data.get(output::ANSWERED)?).ok()
}

/// The latest attempts at such a call that have failed and been followed by another.
pub(crate) fn retries(task: &TaskRecord) -> Vec<Retry> {
    Vec::deserialize(&task.output_data[output::RETRIES]).unwrap_or_default()
}

/// The reply of such a call.
pub(crate) fn hosted_reply(task: &TaskRecord) -> Option<Record> {
    unseal(task.output_data[output::RECORD].as_str()?).ok()
}

/// Whether it is a call to a model that speaks or summarises for `agent`, as a guardrail's judge does not.
pub(crate) fn is_agents_model_call(task: &TaskRecord, agent: &str) -> bool {
    let types = [MODEL_TASK.to_owned(), model_task(agent), router_task(agent)];
    let reference = &task.reference_task_name;
    types.contains(&task.task_type) && (speaks_for_agent(reference) || Step::SummaryModel.is(reference))
}

pub(crate) fn speaks_for_agent(reference: &str) -> bool {
    [Step::Model, Step::RouterModel, Step::FinalModel].iter().any(|step| step.is(reference))
}

/// What has been done with the calls of a turn, if `task` dispatched them.
pub(crate) fn planned_calls(task: &TaskRecord) -> impl Iterator<Item = Planned> {
    Note::Plan.read::<Vec<Option<Planned>>>(task).into_iter().flatten().flatten().flatten()
}

/// What `task` has done to the conversation, if it has compacted it.
pub(crate) fn compacted(task: &TaskRecord) -> Option<Compacted> {
    unseal(Note::Compacted.sealed(task).or(task.output_data[output::COMPACTED].as_str())?).ok()
}

/// The calls in the output of the server's model task.
pub(crate) fn requested_calls(task: &TaskRecord) -> impl Iterator<Item = ToolCall> {
    task.output_data["toolCalls"].as_array().into_iter().flatten().filter_map(|call| {
        let mut arguments = call["inputParameters"].as_object().cloned().unwrap_or_default();
        arguments.remove("method");
        Some(ToolCall::new(call["taskReferenceName"].as_str()?, call["name"].as_str()?, arguments.into()))
    })
}
