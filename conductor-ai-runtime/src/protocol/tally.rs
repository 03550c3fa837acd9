//! Sums up a run, with the runs below it, from the server's record.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::__runtime::answer_task;
use conductor_ai::{CompletedCall, Message, ModelError, TokenUsage, ToolResult};

use super::failure::{self, FailedStep};
use super::held::Held;
use super::history::{
    completed_calls, end_of, news_of, planned_calls, requested_calls, speaks_for_agent, unreadable,
    warn_of_parsed_argument,
};
use super::leg;
use super::limits::UNCHECKED;
use super::meter::{server_models, usage_of, wasted_by};
use super::note::Note;
use super::outputs::result_of;
use super::record::{End, Entry};
use super::step::{self, MODEL_TASK, Step};
use super::turn::Turn;
use crate::Result;
use crate::client::{Api, Execution, TaskRecord, TaskStatus, WorkflowStatus};
use crate::result::Aside;

/// What a run and the runs below it have done.
#[derive(Default)]
pub(crate) struct Tally {
    /// By the name of each model.
    pub usage: BTreeMap<String, TokenUsage>,
    /// Its own calls and those of its members. An agent that is a tool counts as one call.
    pub calls: Vec<CompletedCall>,
    /// Its own conversation, without what is private.
    pub messages: Vec<Message>,
    /// What else was said in it.
    pub asides: Vec<Aside>,
    /// Its own latest context, sealed.
    pub context: Option<String>,
    /// Whether it has failed, which its status may hide.
    pub has_failed: bool,
    /// Where it has failed. The executions above that only wrap the reason.
    pub failed: Option<FailedStep>,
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
    let mut total = Tally { end: end_of(execution), ..Tally::default() };
    total.has_failed = total.add_own(api, execution, &server_models(api, execution).await?).await?;
    if !total.has_failed && total.failed.is_some() {
        total.has_failed = failure::is_mistaken_cancel(api, execution).await?;
    }
    Ok(total)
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

    /// Adds the run's own execution, or one in which it has gone on, and says whether that has failed.
    /// `names` are those of its models.
    async fn add_own(
        &mut self,
        api: &Api,
        execution: &Execution,
        names: &BTreeMap<String, String>,
    ) -> Result<bool> {
        let has_failed = failure::has_failed(api, execution).await?;
        if has_failed && self.end.is_none() {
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
                    Box::pin(self.add_own(api, &below, names)).await?;
                } else {
                    self.add_below(task, &below.agent_name, Box::pin(tally(api, &below)).await?);
                }
            }
            for (model, used) in wasted_by(task).into_iter().chain(usage_of(task, names)) {
                self.add_usage(model, used);
            }
            if !expects_json && has_parsed_answer(task) {
                self.parsed_answers.insert(agent.to_owned());
            }
            let parsed = planned_calls(task).filter(|planned| planned.parsed);
            self.parsed_arguments.extend(parsed.filter_map(|planned| Some(planned.call?.name)));
            self.add_entries(task, &mut held).map_err(|error| unreadable(&execution.id, &error))?;
        }
        if execution.status != WorkflowStatus::Completed {
            self.calls.extend(unsettled_calls(&execution.tasks));
        }
        if has_failed && self.failed.is_none() {
            self.failed = Some(FailedStep::of(execution));
        }
        Ok(has_failed)
    }

    fn add_entries(&mut self, task: &TaskRecord, held: &mut Held) -> serde_json::Result<()> {
        let opening: Vec<Entry> = Note::Opening.read(task).transpose()?.unwrap_or_default();
        let news = news_of(task, held)?;
        self.calls.extend(completed_calls(&news));
        for Entry { message, private, .. } in opening.into_iter().chain(news) {
            match message {
                _ if !private => self.messages.push(message),
                Message::System { .. } => {}
                _ => self.asides.push(Aside {
                    before: self.messages.len(),
                    member: None,
                    message,
                    is_private: true,
                }),
            }
        }
        if let Some(context) = Note::Context.sealed(task) {
            self.context = Some(context.to_owned());
        }
        Ok(())
    }

    fn add_usage(&mut self, model: String, used: TokenUsage) {
        *self.usage.entry(model).or_default() += used;
    }

    /// Adds what the run of `agent` that `task` started has done.
    fn add_below(&mut self, task: &TaskRecord, agent: &str, below: Self) {
        below.usage.into_iter().for_each(|(model, used)| self.add_usage(model, used));
        self.parsed_arguments.extend(below.parsed_arguments);
        // A planner is asked for JSON.
        if !Step::Planner.is(&task.reference_task_name) {
            self.parsed_answers.extend(below.parsed_answers);
        }
        if !step::is_forked_call(&task.reference_task_name) {
            self.calls.extend(below.calls);
            let before = self.messages.len();
            // Its prompt only repeats what was said before.
            let said = Aside::merged(&below.messages, &below.asides).into_iter();
            let said = said.filter(|said| said.is_private || !matches!(said.message, Message::User { .. }));
            self.asides.extend(said.map(|said| Aside {
                before,
                member: said.member.or(Some(agent.to_owned())),
                ..said
            }));
            self.failed = self.failed.take().or(below.failed);
            self.end = self.end.take().or(below.end.filter(|_| task.status != TaskStatus::Completed));
            self.model_error = self.model_error.take().or(below.model_error);
        }
    }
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

/// The calls that have ended in a turn that the end of the run has cut short.
fn unsettled_calls(tasks: &[TaskRecord]) -> Vec<CompletedCall> {
    let first = tasks.iter().rposition(|task| Note::News.sealed(task).is_some()).map_or(0, |news| news + 1);
    let (mut turn, mut calls) = (Turn::default(), BTreeMap::new());
    for task in &tasks[first..] {
        if let Some(running) = turn.follow(task) {
            let result = result_of(&running.kind, task).filter(|_| running.is_final);
            let result = result.unwrap_or_else(|| ToolResult::Error(UNCHECKED.to_owned()));
            calls.insert(running.index, CompletedCall::new(running.call, result));
        }
    }
    calls.into_values().collect()
}
