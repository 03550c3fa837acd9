//! What a record says beside its facts: where a run has failed, and what text the server has changed.

use std::collections::BTreeSet;

use conductor_ai::__runtime::answer_task;
use conductor_ai::ModelError;

use super::failure::{self, FailedStep};
use crate::Result;
use crate::client::{Api, Execution, TaskRecord, TaskStatus};
use crate::host::arguments::{warn_of_parsed_answer, warn_of_parsed_argument};
use crate::run::earlier::protocol::history::{end_of, planned_calls, requested_calls, speaks_for_agent};
use crate::run::earlier::protocol::leg::agent_of;
use crate::run::earlier::protocol::record::End;
use crate::run::earlier::protocol::step::{self, MODEL_TASK, Step};

/// Of a run and the runs below it.
#[derive(Default)]
pub(super) struct Remarks {
    pub has_failed: bool,
    /// Where it has failed. The executions above that only wrap the reason.
    pub failed: Option<FailedStep>,
    /// How it ended without an answer, or else how a member did.
    pub end: Option<End>,
    /// The same for the failure of a model call.
    pub model_error: Option<ModelError>,
    /// The agents of whose answers the server kept only the JSON at their start.
    parsed_answers: BTreeSet<String>,
    /// The same for the string arguments of tools that no worker of ours has warned of.
    parsed_arguments: BTreeSet<String>,
}

impl Remarks {
    pub fn of(execution: &Execution) -> Self {
        Self { end: end_of(execution), ..Self::default() }
    }

    /// For each execution of the run. It says whether that has failed.
    pub async fn before_tasks(&mut self, api: &Api, execution: &Execution) -> Result<bool> {
        let has_failed = failure::has_failed(api, execution).await?;
        if has_failed && self.end.is_none() {
            self.model_error = failure::of_run(api, execution).await?.or(self.model_error.take());
        }
        Ok(has_failed)
    }

    /// Adds those of the run that `task` has started.
    pub fn add_below(&mut self, task: &TaskRecord, below: Self) {
        self.parsed_arguments.extend(below.parsed_arguments);
        // A planner is asked for JSON.
        if !Step::Planner.is(&task.reference_task_name) {
            self.parsed_answers.extend(below.parsed_answers);
        }
        if !step::is_forked_call(&task.reference_task_name) {
            self.failed = self.failed.take().or(below.failed);
            self.end = self.end.take().or(below.end.filter(|_| task.status != TaskStatus::Completed));
            self.model_error = self.model_error.take().or(below.model_error);
        }
    }

    pub fn after_tasks(&mut self, execution: &Execution, has_failed: bool) {
        let (agent, tasks) = (agent_of(&execution.agent_name), &execution.tasks);
        let answer_check = answer_task(agent);
        if tasks.iter().any(has_parsed_answer) && tasks.iter().all(|task| task.task_type != answer_check) {
            self.parsed_answers.insert(agent.to_owned());
        }
        let parsed = tasks.iter().flat_map(planned_calls).filter(|planned| planned.parsed);
        self.parsed_arguments.extend(parsed.filter_map(|planned| Some(planned.call?.name)));
        if has_failed && self.failed.is_none() {
            self.failed = Some(FailedStep::of(execution));
        }
    }

    /// With what has been found of the run's own `execution`.
    pub async fn conclude(&mut self, api: &Api, execution: &Execution, has_failed: bool) -> Result<()> {
        self.has_failed =
            has_failed || (self.failed.is_some() && failure::is_mistaken_cancel(api, execution).await?);
        Ok(())
    }

    pub fn warn_of_losses(&self) {
        self.parsed_arguments.iter().for_each(|tool| warn_of_parsed_argument(tool));
        self.parsed_answers.iter().for_each(|agent| warn_of_parsed_answer(agent));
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
