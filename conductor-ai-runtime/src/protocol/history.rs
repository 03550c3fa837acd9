//! What can be read from the server's record of a run.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::__runtime::{answer_task, model_task, router_task};
use conductor_ai::{CompletedCall, Message, ModelError, TokenUsage, ToolCall};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::failure;
use super::model_call::Answered;
use super::payload::output;
use super::record::{End, Entry, Planned, Record, Start};
use super::sealed::unseal;
use super::step::{self, MODEL_TASK, Step};
use crate::Result;
use crate::client::{Api, Execution, TaskRecord, TaskStatus};

/// What a script leaves in its output, sealed, for those who read the run.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    /// The first entries of the log.
    Opening,
    /// The tools that a hosted model is offered.
    #[cfg(feature = "models")]
    Tools,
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
        self.sealed(task).map(unseal)
    }

    pub fn sealed(self, task: &TaskRecord) -> Option<&str> {
        let key = match self {
            Self::Opening => "opening",
            #[cfg(feature = "models")]
            Self::Tools => "tools",
            Self::News => "news",
            Self::Context => "context",
            Self::Plan => "plan",
            Self::Answers => "answers",
        };
        task.output_data["result"][key].as_str().filter(|_| task.task_type == "INLINE")
    }
}

/// The first record, if the run is of a workflow that we generated.
pub(crate) fn start_of(execution: &Execution) -> Option<Start> {
    unseal(execution.tasks.first()?.output_data["selectedCase"].as_str()?).ok()
}

/// What a run and the runs below it have done.
#[derive(Default)]
pub(crate) struct Tally {
    /// By the name of each model.
    pub usage: BTreeMap<String, TokenUsage>,
    /// Its own calls and those of its members. An agent that is a tool counts as one call.
    pub calls: Vec<CompletedCall>,
    /// How it ended without an answer, or else how a member did.
    pub end: Option<End>,
    /// The same for the failure of a model call.
    pub model_error: Option<ModelError>,
    /// The agents of whose answers the server kept only the JSON at their start.
    pub parsed_answers: BTreeSet<String>,
    /// The same for the string arguments of tools that no worker of ours has warned of.
    pub parsed_arguments: BTreeSet<String>,
}

pub(crate) async fn tally(api: &Api, execution: &Execution) -> Result<Tally> {
    let end = execution.output["end"].as_str().and_then(|sealed| unseal(sealed).ok());
    let model_error = if end.is_none() { failure::of_run(api, execution).await? } else { None };
    let mut total = Tally { end, model_error, ..Tally::default() };
    let names = server_models(api, execution).await?;
    let answer_check = answer_task(&execution.agent_name);
    let expects_json = execution.tasks.iter().any(|task| task.task_type == answer_check);
    for task in &execution.tasks {
        if let Some(child) = &task.sub_workflow_id {
            total.add_below(task, Box::pin(tally(api, &api.execution(child).await?)).await?);
        }
        if let Some(Answered { model, usage, .. }) = answered(task) {
            total.add_usage(model, usage);
        } else if task.task_type == MODEL_TASK && task.status == TaskStatus::Completed {
            let model = names.get(step::without_turn(&task.reference_task_name));
            total.add_usage(model.cloned().unwrap_or_default(), server_usage(task));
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

/// The name of the model at each step at which the server calls one.
async fn server_models(api: &Api, execution: &Execution) -> Result<BTreeMap<String, String>> {
    if let Some(names) = start_of(execution).and_then(|start| start.models) {
        return Ok(names);
    }
    if execution.tasks.iter().all(|task| task.task_type != MODEL_TASK) {
        return Ok(BTreeMap::new());
    }
    // In any other workflow, only the inputs say.
    let tasks = api.tasks_with_status(&execution.id, "COMPLETED").await?;
    let calls = tasks.iter().filter(|task| task.task_type == MODEL_TASK);
    Ok(calls
        .map(|task| {
            (step::without_turn(&task.reference_task_name).to_owned(), failure::server_model_of(task))
        })
        .collect())
}

fn server_usage(task: &TaskRecord) -> TokenUsage {
    let mut usage = TokenUsage::default();
    [usage.input, usage.output, usage.reasoning] = ["promptTokens", "completionTokens", "reasoningTokens"]
        .map(|key| task.output_data[key].as_u64().unwrap_or(0));
    usage
}

/// Who has replied, if `task` is a finished call to a hosted model.
pub(crate) fn answered(task: &TaskRecord) -> Option<Answered> {
    Answered::deserialize(task.output_data.get(output::ANSWERED)?).ok()
}

/// The reply of such a call.
pub(crate) fn hosted_reply(task: &TaskRecord) -> Option<Record> {
    unseal(task.output_data[output::RECORD].as_str()?).ok()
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

    fn add_usage(&mut self, model: String, used: TokenUsage) {
        *self.usage.entry(model).or_default() += used;
    }

    /// Adds what the run that `task` started has done.
    fn add_below(&mut self, task: &TaskRecord, below: Self) {
        below.usage.into_iter().for_each(|(model, used)| self.add_usage(model, used));
        self.parsed_arguments.extend(below.parsed_arguments);
        // A planner is asked for JSON.
        if !Step::Planner.is(&task.reference_task_name) {
            self.parsed_answers.extend(below.parsed_answers);
        }
        if !step::is_forked_call(&task.reference_task_name) {
            self.calls.extend(below.calls);
            self.end = self.end.take().or(below.end.filter(|_| task.status != TaskStatus::Completed));
            self.model_error = self.model_error.take().or(below.model_error);
        }
    }
}

/// Whether it is a call to a model that speaks for `agent`, as a guardrail's judge does not.
pub(crate) fn is_agents_model_call(task: &TaskRecord, agent: &str) -> bool {
    let types = [MODEL_TASK.to_owned(), model_task(agent), router_task(agent)];
    types.contains(&task.task_type) && speaks_for_agent(&task.reference_task_name)
}

fn speaks_for_agent(reference: &str) -> bool {
    [Step::Model, Step::RouterModel, Step::FinalModel].iter().any(|step| step.is(reference))
}

/// The server reads an answer that begins with an object or with `null` as that value alone.
fn has_parsed_answer(task: &TaskRecord) -> bool {
    let output = &task.output_data;
    let is_answer = output["finishReason"] == "STOP" && requested_calls(task).next().is_none();
    let is_parsed = output["result"].is_object() || output["result"].is_null();
    is_answer
        && is_parsed
        && task.task_type == MODEL_TASK
        && speaks_for_agent(step::first_attempt(&task.reference_task_name))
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

/// The calls in the output of the server's model task.
pub(crate) fn requested_calls(task: &TaskRecord) -> impl Iterator<Item = ToolCall> {
    task.output_data["toolCalls"].as_array().into_iter().flatten().filter_map(|call| {
        let mut arguments = call["inputParameters"].as_object().cloned().unwrap_or_default();
        arguments.remove("method");
        Some(ToolCall::new(call["taskReferenceName"].as_str()?, call["name"].as_str()?, arguments.into()))
    })
}
