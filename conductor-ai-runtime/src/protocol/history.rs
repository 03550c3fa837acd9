//! What can be read from the server's record of a run.

use std::collections::BTreeSet;

use conductor_ai::__runtime::answer_task;
use conductor_ai::{CompletedCall, Message, ToolCall};
use serde::de::DeserializeOwned;

use super::record::{End, Entry, Planned, Start};
use super::sealed::unseal;
use super::step::{self, Step};
use crate::client::{Api, Execution, TaskRecord, TaskStatus};
use crate::{Result, TokenUsage};

pub(crate) const MODEL_TASK: &str = "LLM_CHAT_COMPLETE";

/// What a script leaves in its output, sealed, for those who read the run.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    /// The first entries of the log.
    Opening,
    /// The entries that a turn has added.
    News,
    /// The context from then on.
    Context,
    /// What has been done with each call of a turn.
    Plan,
    /// The answer of each member, by name.
    Answers,
}

impl Note {
    /// `None` if the task has no such note.
    pub fn read<T: DeserializeOwned>(self, task: &TaskRecord) -> Option<serde_json::Result<T>> {
        let key = match self {
            Self::Opening => "opening",
            Self::News => "news",
            Self::Context => "context",
            Self::Plan => "plan",
            Self::Answers => "answers",
        };
        task.output_data["result"][key].as_str().filter(|_| task.task_type == "INLINE").map(unseal)
    }
}

/// The first record, if the run is of a workflow that we generated.
pub(crate) fn start_of(execution: &Execution) -> Option<Start> {
    unseal(execution.tasks.first()?.output_data["selectedCase"].as_str()?).ok()
}

/// What a run and the runs below it have done.
#[derive(Default)]
pub(crate) struct Tally {
    pub usage: TokenUsage,
    /// Its own calls and those of its members. An agent that is a tool counts as one call.
    pub calls: Vec<CompletedCall>,
    /// How it ended without an answer, or else how a member did.
    pub end: Option<End>,
    /// The agents of whose answers the server kept only the JSON at their start.
    pub parsed_answers: BTreeSet<String>,
    /// The same for the string arguments of tools that no worker of ours has warned of.
    pub parsed_arguments: BTreeSet<String>,
}

pub(crate) async fn tally(api: &Api, execution: &Execution) -> Result<Tally> {
    let end = execution.output["end"].as_str().and_then(|sealed| unseal(sealed).ok());
    let mut total = Tally { end, ..Tally::default() };
    let answer_check = answer_task(&execution.agent_name);
    let expects_json = execution.tasks.iter().any(|task| task.task_type == answer_check);
    for task in &execution.tasks {
        if let Some(child) = &task.sub_workflow_id {
            total.add_below(task, Box::pin(tally(api, &api.execution(child).await?)).await?);
        }
        if task.task_type == MODEL_TASK {
            let tokens = |key: &str| task.output_data[key].as_u64().unwrap_or(0);
            total.add_usage(TokenUsage { input: tokens("promptTokens"), output: tokens("completionTokens") });
        }
        if !expects_json && has_parsed_answer(task) {
            total.parsed_answers.insert(execution.agent_name.clone());
        }
        let parsed = planned_calls(task).filter(|planned| planned.parsed);
        total.parsed_arguments.extend(parsed.filter_map(|planned| Some(planned.call?.name)));
        total.calls.extend(completed_calls(task));
    }
    Ok(total)
}

pub(crate) fn warn_of_parsed_argument(tool: &str) {
    tracing::warn!(
        tool,
        "the server parsed a string argument as JSON, so its spacing, its order and any text after the first value are lost"
    );
}

impl Tally {
    /// Tells of the text that the server has changed.
    pub fn warn_of_losses(&self) {
        self.parsed_arguments.iter().for_each(|tool| warn_of_parsed_argument(tool));
        for agent in &self.parsed_answers {
            tracing::warn!(
                agent,
                "the server parsed an answer as JSON, so any text after the first value is lost"
            );
        }
    }

    fn add_usage(&mut self, used: TokenUsage) {
        self.usage.input = self.usage.input.saturating_add(used.input);
        self.usage.output = self.usage.output.saturating_add(used.output);
    }

    /// Adds what the run that `task` started has done.
    fn add_below(&mut self, task: &TaskRecord, below: Self) {
        self.add_usage(below.usage);
        self.parsed_arguments.extend(below.parsed_arguments);
        // A planner is asked for JSON.
        if !Step::Planner.is(&task.reference_task_name) {
            self.parsed_answers.extend(below.parsed_answers);
        }
        if !step::is_forked_call(&task.reference_task_name) {
            self.calls.extend(below.calls);
            self.end = self.end.take().or(below.end.filter(|_| task.status != TaskStatus::Completed));
        }
    }
}

/// Whether it is a call to a model that speaks for an agent, as a guardrail's judge does not.
pub(crate) fn is_agents_model_call(task: &TaskRecord) -> bool {
    let steps = [Step::Model, Step::RouterModel, Step::FinalModel];
    task.task_type == MODEL_TASK && steps.iter().any(|step| step.is(&task.reference_task_name))
}

/// The server reads an answer that begins with an object or with `null` as that value alone.
fn has_parsed_answer(task: &TaskRecord) -> bool {
    let output = &task.output_data;
    let is_answer = output["finishReason"] == "STOP" && requested_calls(task).next().is_none();
    is_answer && (output["result"].is_object() || output["result"].is_null()) && is_agents_model_call(task)
}

/// What has been done with the calls of a turn, if `task` dispatched them.
pub(crate) fn planned_calls(task: &TaskRecord) -> impl Iterator<Item = Planned> {
    Note::Plan.read::<Vec<Option<Planned>>>(task).into_iter().flatten().flatten().flatten()
}

/// The calls of a turn, if `task` ended it. Their results follow them in the same order.
pub(crate) fn completed_calls(task: &TaskRecord) -> impl Iterator<Item = CompletedCall> {
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for entry in Note::News.read::<Vec<Entry>>(task).into_iter().flatten().flatten() {
        match entry.message {
            Message::Assistant(reply) => calls.extend(reply.tool_calls),
            Message::Tool { result, .. } => results.push(result),
            _ => {}
        }
    }
    calls.into_iter().zip(results).map(|(call, result)| CompletedCall::new(call, result))
}

/// The calls in the output of a model's task.
pub(crate) fn requested_calls(task: &TaskRecord) -> impl Iterator<Item = ToolCall> {
    task.output_data["toolCalls"].as_array().into_iter().flatten().filter_map(|call| {
        let mut arguments = call["inputParameters"].as_object().cloned().unwrap_or_default();
        arguments.remove("method");
        Some(ToolCall::new(call["taskReferenceName"].as_str()?, call["name"].as_str()?, arguments.into()))
    })
}
