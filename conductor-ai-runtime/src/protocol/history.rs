//! What can be read from the server's record of a run.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::__runtime::{answer_task, model_task, router_task};
use conductor_ai::{CompletedCall, Message, ModelError, TokenUsage, ToolCall};
use serde::Deserialize;

use super::compaction::Compacted;
use super::held::Held;
use super::model_call::Answered;
use super::note::Note;
use super::payload::output;
use super::record::{End, Entry, Planned, Record, Start};
use super::sealed::unseal;
use super::step::{self, MODEL_TASK, Step};
use super::{failure, leg};
use crate::client::{Api, Execution, TaskRecord, TaskStatus, WorkflowStatus};
use crate::{Error, ErrorKind, Result};

/// The first record, if the run is of a workflow that we generated.
pub(crate) fn start_of(execution: &Execution) -> Option<Start> {
    start_in(execution.tasks.first()?)
}

pub(crate) fn start_in(first: &TaskRecord) -> Option<Start> {
    unseal(first.output_data["selectedCase"].as_str()?).ok()
}

/// What a run and the runs below it have done.
#[derive(Default)]
pub(crate) struct Tally {
    /// By the name of each model.
    pub usage: BTreeMap<String, TokenUsage>,
    /// Its own calls and those of its members. An agent that is a tool counts as one call.
    pub calls: Vec<CompletedCall>,
    /// Its own conversation, without what is private.
    pub messages: Vec<Message>,
    /// Its own latest context, sealed.
    pub context: Option<String>,
    /// The leg in which it has failed, whose reason the others only wrap.
    pub failed_leg: Option<String>,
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
    let mut total = Tally { end, ..Tally::default() };
    total.add_own(api, execution, &server_models(api, execution).await?).await?;
    Ok(total)
}

pub(crate) fn unreadable(execution: &str, error: &serde_json::Error) -> Error {
    Error::new(ErrorKind::Server, format!("the record of execution {execution} cannot be read: {error}"))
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

    /// Adds the run's own execution, or one in which it has gone on. `names` are those of its models.
    async fn add_own(
        &mut self,
        api: &Api,
        execution: &Execution,
        names: &BTreeMap<String, String>,
    ) -> Result<()> {
        if self.end.is_none() {
            self.model_error = failure::of_run(api, execution).await?.or(self.model_error.take());
        }
        let agent = leg::agent_of(&execution.agent_name);
        let answer_check = answer_task(agent);
        let expects_json = execution.tasks.iter().any(|task| task.task_type == answer_check);
        let mut held = Held::default();
        for task in &execution.tasks {
            if let Some(id) = &task.sub_workflow_id {
                let below = api.execution(id).await?;
                if leg::goes_on(task, &execution.agent_name) {
                    self.failed_leg = (below.status == WorkflowStatus::Failed).then(|| id.clone());
                    Box::pin(self.add_own(api, &below, names)).await?;
                } else {
                    self.add_below(task, Box::pin(tally(api, &below)).await?);
                }
            }
            if let Some(Answered { model, usage, .. }) = answered(task) {
                self.add_usage(model, usage);
            } else if task.task_type == MODEL_TASK && task.status == TaskStatus::Completed {
                let model = names.get(step::without_turn(&task.reference_task_name));
                self.add_usage(model.cloned().unwrap_or_default(), server_usage(task));
            }
            if !expects_json && has_parsed_answer(task) {
                self.parsed_answers.insert(agent.to_owned());
            }
            let parsed = planned_calls(task).filter(|planned| planned.parsed);
            self.parsed_arguments.extend(parsed.filter_map(|planned| Some(planned.call?.name)));
            self.add_entries(task, &mut held).map_err(|error| unreadable(&execution.id, &error))?;
        }
        Ok(())
    }

    fn add_entries(&mut self, task: &TaskRecord, held: &mut Held) -> serde_json::Result<()> {
        let opening: Vec<Entry> = Note::Opening.read(task).transpose()?.unwrap_or_default();
        let news = news_of(task, held)?;
        self.calls.extend(completed_calls(&news));
        let public = opening.into_iter().chain(news).filter(|entry| !entry.private);
        self.messages.extend(public.map(|entry| entry.message));
        if let Some(context) = Note::Context.sealed(task) {
            self.context = Some(context.to_owned());
        }
        Ok(())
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

/// Whether it is a call to a model that speaks or summarises for `agent`, as a guardrail's judge does not.
pub(crate) fn is_agents_model_call(task: &TaskRecord, agent: &str) -> bool {
    let types = [MODEL_TASK.to_owned(), model_task(agent), router_task(agent)];
    let reference = &task.reference_task_name;
    types.contains(&task.task_type) && (speaks_for_agent(reference) || Step::SummaryModel.is(reference))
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

/// The entries of a turn, if `task` ended it. `held` must be shown the tasks of an execution in their order.
pub(crate) fn news_of(task: &TaskRecord, held: &mut Held) -> serde_json::Result<Vec<Entry>> {
    held.add_from(task)?;
    Note::News.sealed(task).map_or(Ok(Vec::new()), |news| std::mem::take(held).fill_in(news))
}

/// The calls among a turn's news. Their results follow them in the same order.
pub(crate) fn completed_calls(news: &[Entry]) -> impl Iterator<Item = CompletedCall> {
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for entry in news {
        match &entry.message {
            Message::Assistant(reply) => calls.extend(&reply.tool_calls),
            Message::Tool { result, .. } => results.push(result),
            _ => {}
        }
    }
    calls.into_iter().zip(results).map(|(call, result)| CompletedCall::new(call.clone(), result.clone()))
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
