//! Reads why a step has ended a run.

use conductor_ai::ModelError;
use serde::Deserialize;

use crate::client::{Api, Execution, LOST_STEP, TaskRecord, TaskStatus, WorkflowStatus};
use crate::engine::conductor::failure_of_model;
use crate::protocol::sealed::unseal;
use crate::run::earlier::protocol::history::{end_of, server_model_of};
use crate::run::earlier::protocol::leg;
use crate::run::earlier::protocol::payload::output;
use crate::run::earlier::protocol::record::Record;
use crate::run::earlier::protocol::step::{self, MODEL_TASK, Step};
use crate::{BudgetLimit, Result};

/// An execution that has failed, though none below it has.
pub(crate) struct FailedStep {
    execution: String,
    cause: Cause,
    pub over_budget: Option<BudgetLimit>,
}

enum Cause {
    /// As our worker has put it.
    Worker(String),
    /// The step at this index has refused to end its turn, for the reason in its record.
    Reply(usize),
    /// The step at this index has the reason, since the execution is stored as cancelled.
    Step(usize),
    Other,
}

/// Whether an execution has failed, by its status or else by its own steps.
pub(super) async fn has_failed(api: &Api, execution: &Execution) -> Result<bool> {
    let has_cause = || end_of(execution).is_some() || failed_step(execution).is_some();
    match execution.status {
        WorkflowStatus::Terminated if has_cause() => is_mistaken_cancel(api, execution).await,
        status => Ok(status == WorkflowStatus::Failed),
    }
}

/// For an execution that had cause to fail. The server cancels a failing one's open tasks before it stores the status.
/// If it looks at the execution in between, it takes those tasks for the cause, and cancels it.
pub(super) async fn is_mistaken_cancel(api: &Api, execution: &Execution) -> Result<bool> {
    if execution.status != WorkflowStatus::Terminated {
        return Ok(false);
    }
    let reason = api.status(&execution.id).await?.reason_for_incompletion;
    Ok(reason.is_some_and(|reason| reason.contains(LOST_STEP)))
}

/// The index of a step whose last attempt has failed. A call's failure ends nothing.
fn failed_step(execution: &Execution) -> Option<usize> {
    execution.tasks.iter().enumerate().rposition(|(index, task)| {
        matches!(task.status, TaskStatus::Ended | TaskStatus::FailedWithTerminalError)
            && !step::is_call(&task.reference_task_name)
            && execution.is_latest_attempt(index)
    })
}

impl FailedStep {
    pub fn of(execution: &Execution) -> Self {
        let has_ended =
            |(_, task): &(usize, &TaskRecord)| task.status.is_final() && task.task_type != "DO_WHILE";
        let last = execution.tasks.iter().enumerate().rfind(has_ended);
        let cause = last.filter(|(_, task)| task.status == TaskStatus::FailedWithTerminalError);
        let over_budget =
            cause.and_then(|(_, task)| BudgetLimit::deserialize(&task.output_data[output::OVER_BUDGET]).ok());
        let ours = cause.and_then(|(index, task)| match task.output_data["error"].as_str() {
            _ if Step::Settle.is(&task.reference_task_name) => Some(Cause::Reply(index)),
            Some(error) if task.task_type != "INLINE" && !step::is_forked_call(&task.reference_task_name) => {
                Some(Cause::Worker(error.to_owned()))
            }
            _ => None,
        });
        let cause = ours.unwrap_or_else(|| match execution.status {
            WorkflowStatus::Terminated => failed_step(execution).map_or(Cause::Other, Cause::Step),
            _ => Cause::Other,
        });
        Self { execution: execution.id.clone(), cause, over_budget }
    }

    /// Without the server's wrapping, where the words are ours.
    pub async fn reason(self, api: &Api) -> Result<String> {
        let own = match self.cause {
            Cause::Worker(reason) => Some(reason),
            Cause::Reply(index) => {
                api.tasks_from(&self.execution, index, 1).await?.results.first().and_then(|task| {
                    Some(unseal::<Record>(task.input_data["record"].as_str()?).ok()?.end?.reason)
                })
            }
            Cause::Step(index) => {
                let step = api.tasks_from(&self.execution, index, 1).await?.results.pop();
                step.and_then(|task| task.reason_for_incompletion)
            }
            Cause::Other => None,
        };
        match own {
            Some(reason) => Ok(reason),
            None => Ok(api.status(&self.execution).await?.reason_for_incompletion.unwrap_or_default()),
        }
    }
}

/// For an execution that has failed: `None` unless its own last model call has too.
pub(super) async fn of_run(api: &Api, execution: &Execution) -> Result<Option<ModelError>> {
    let is_call = |task: &&TaskRecord| {
        task.task_type == MODEL_TASK
            || [output::ANSWERED, output::MODEL_ERROR].iter().any(|key| task.output_data.get(key).is_some())
    };
    let last =
        execution.tasks.iter().rfind(|task| is_call(task) || leg::goes_on(task, &execution.agent_name));
    let Some(last) = last.filter(|task| is_call(task) && task.status != TaskStatus::Completed) else {
        return Ok(None);
    };
    if last.task_type != MODEL_TASK {
        return Ok(ModelError::deserialize(&last.output_data[output::MODEL_ERROR]).ok());
    }
    for status in ["FAILED", "COMPLETED_WITH_ERRORS", "FAILED_WITH_TERMINAL_ERROR"] {
        let attempts = api.tasks_with_status(&execution.id, status).await?;
        let attempt = attempts.iter().filter(|task| task.reference_task_name == last.reference_task_name);
        if let Some(attempt) = attempt.max_by_key(|task| task.seq) {
            let error = failure_of_model(attempt.reason_for_incompletion.as_deref().unwrap_or_default());
            let message = format!("`{}`: {error}", server_model_of(attempt));
            return Ok(Some(error.with_message(message)));
        }
    }
    Ok(None)
}
