//! What can be done with a run that has ended: retry it, or delete it.

use std::sync::Arc;
use std::time::Duration;

use super::EarlierRun;
use super::hosting::Hosting;
use super::record::{FailedStep, check_readable};
use crate::client::{Api, Execution, LOST_STEP, TaskRecord, TaskStatus, TaskUpdate, WorkflowStatus};
use crate::engine::conductor::numbering::check_is_last;
use crate::error::still_running;
use crate::run::earlier::protocol::history::{end_of, start_of};
use crate::run::earlier::protocol::leg::agent_of;
use crate::run::earlier::protocol::payload::Starter;
use crate::run::earlier::protocol::step::{is_forked_call, without_turn};
use crate::{Error, ErrorKind, Result};

/// The time that the server is given to cancel a run's tasks, or to end a retried run again.
const BETWEEN_LOOKS: Duration = Duration::from_millis(750);
const MAX_TRIES: usize = 5;
/// For the look that a cancel makes the server take at a run. No route says whether that is still to come.
const FOR_LAST_LOOK: Duration = Duration::from_secs(2);

impl EarlierRun {
    /// Gives its workers afresh, if it has had any.
    pub async fn retry(&self) -> Result<Option<Arc<Hosting>>> {
        let (api, id, ended) = (&self.api, &self.execution_id, self.ended("retried").await?);
        let (agent, place) = (ended.agent_name.clone(), Starter::of(&ended.input).conversation);
        let failed = failed_execution(api, at_rest(api, ended).await?).await?;
        let hosting = self.hosting.as_ref().map(|hosting| hosting.again()).transpose()?;
        // That is the server's answer when someone else has just retried it.
        revive(api, id, &failed).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => still_running(id, "retried"),
            _ => error,
        })?;
        // A message may have come at the same moment.
        if let Err(error) = check_is_last(api, &agent, place.as_ref(), "retried").await {
            api.cancel(id, "Its conversation has gone on.").await?;
            return Err(error);
        }
        Ok(hosting.map(|crew| crew.host(id)))
    }

    /// With its legs and the runs of its sub-agents.
    pub async fn delete(&self) -> Result<()> {
        let deleting = async {
            self.ended("deleted").await?;
            self.engine.remove_tree(&self.execution_id).await
        };
        deleting.await.map_err(|error| error.of_run(&self.execution_id))
    }

    async fn ended(&self, verb: &str) -> Result<Execution> {
        let id = &self.execution_id;
        let execution = self.api.outline(id).await?;
        check_readable(&self.api, id, &execution, start_of(&execution).as_ref()).await?;
        if !execution.status.has_ended() {
            return Err(still_running(id, verb));
        }
        let place = Starter::of(&execution.input).conversation;
        check_is_last(&self.api, &execution.agent_name, place.as_ref(), verb).await.map(|()| execution)
    }
}

/// The server says that a run has ended before it has cancelled its tasks. It can leave one open for good.
async fn at_rest(api: &Api, mut execution: Execution) -> Result<Execution> {
    for _ in 0..MAX_TRIES {
        if !execution.tasks.iter().any(|task| task.status.is_open()) {
            break;
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
        execution = api.outline(&execution.id).await?;
    }
    Ok(execution)
}

/// The server takes no lock for a retry. If it looks at the `run` meanwhile, it finds cancelled steps and ends it again.
async fn revive(api: &Api, run: &str, failed: &Execution) -> Result<()> {
    reopen(api, failed).await?;
    for _ in 0..MAX_TRIES {
        tokio::time::sleep(BETWEEN_LOOKS).await;
        if !api.status(run).await?.reason_for_incompletion.is_some_and(|reason| reason.contains(LOST_STEP)) {
            break;
        }
        reopen(api, &failed_execution(api, at_rest(api, api.outline(run).await?).await?).await?).await?;
    }
    Ok(())
}

async fn reopen(api: &Api, failed: &Execution) -> Result<()> {
    // An outline has no ids of tasks.
    let tasks = match failed_join(&failed.tasks) {
        Some(_) => api.tasks_with_status(&failed.id, "FAILED").await?,
        None => Vec::new(),
    };
    let Some(join) = failed_join(&tasks) else { return api.retry(&failed.id).await };
    api.rerun_from(&failed.id, &join.task_id).await?;
    // That leaves it scheduled, and a join only looks while it is in progress. A look that had begun undoes our update.
    let (workflow_instance_id, task_id) = (failed.id.clone(), join.task_id.clone());
    let update =
        TaskUpdate { workflow_instance_id, task_id, status: TaskStatus::InProgress, ..TaskUpdate::default() };
    for _ in 0..MAX_TRIES {
        if api.task(&join.task_id).await?.status != TaskStatus::Scheduled {
            return Ok(());
        }
        api.update_task(&update).await?;
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
    let message = format!(
        "the server has not gone on with execution {}; cancel its run, and retry it again",
        failed.id
    );
    Err(Error::new(ErrorKind::Server, message))
}

/// A join fails if it looks at a wait that is being cancelled. In a loop, the server's retry then breaks off with a 500.
fn failed_join(tasks: &[TaskRecord]) -> Option<&TaskRecord> {
    let is_join_in_loop = |task: &TaskRecord| {
        task.task_type == "JOIN" && without_turn(&task.reference_task_name) != task.reference_task_name
    };
    tasks.iter().rfind(|task| is_join_in_loop(task) && task.status == TaskStatus::Ended)
}

/// Whether a rerun would also bring back an attempt that a later one has replaced.
fn has_replaced_attempt(execution: &Execution) -> bool {
    let mut tasks = execution.tasks.iter().enumerate();
    tasks.any(|(index, task)| task.status != TaskStatus::Completed && !execution.is_latest_attempt(index))
}

/// The innermost execution that has stopped short. The server retries that one's steps, and revives those above it.
/// Of the members beside those it retries the steps too, but it would start their legs and members afresh.
async fn failed_execution(api: &Api, mut execution: Execution) -> Result<Execution> {
    let run = execution.id.clone();
    let refused = |problem: &str| Error::invalid(format!("run {run} cannot be retried: {problem}"));
    loop {
        let mut below = Vec::new();
        for id in unfinished(&execution) {
            below.push(api.outline(id).await?);
        }
        if let Some(end) = [&execution].into_iter().chain(&below).find_map(end_of) {
            let outcome = crate::trace::kind_of(&end.outcome());
            return Err(refused(&format!(
                "no step has failed, and its own rules have ended it (`{outcome}`); start another, or `fork` it"
            )));
        }
        if FailedStep::of(&execution).over_budget.is_some() {
            return Err(refused("its budget is used up; start another, or `fork` it"));
        }
        if execution.status == WorkflowStatus::Completed {
            return Err(refused("it has finished; start another, or `fork` it"));
        }
        below.retain(|below| below.status != WorkflowStatus::Completed);
        if let Some(stuck) =
            [&execution].into_iter().chain(&below).find(|execution| is_between_steps(execution))
        {
            let agent = agent_of(&stuck.agent_name);
            return Err(refused(&format!(
                "the server has cancelled `{agent}` between two steps, and cannot go on from there; start another, or `fork` it"
            )));
        }
        if [&execution].into_iter().chain(&below).any(|execution| has_joined_early(&execution.tasks)) {
            tokio::time::sleep(FOR_LAST_LOOK).await;
        }
        let (mut deep, mut shallow): (Vec<_>, Vec<_>) =
            below.into_iter().partition(|below| unfinished(below).next().is_some());
        if deep.len() > 1 {
            return Err(refused(
                "several parallel members had legs or members of their own running, whose calls the server would repeat; start another",
            ));
        }
        match deep.pop().or(shallow.pop()) {
            Some(next) => execution = next,
            None if failed_join(&execution.tasks).is_some() && has_replaced_attempt(&execution) => {
                return Err(refused(
                    "the server would repeat calls that have ended; start another, or `fork` it",
                ));
            }
            None => return Ok(execution),
        }
    }
}

/// The server retries only an execution that has a failed or cancelled task other than a loop or a join.
fn is_between_steps(execution: &Execution) -> bool {
    let has_stopped_short = |task: &TaskRecord| {
        matches!(task.status, TaskStatus::Canceled | TaskStatus::Ended | TaskStatus::FailedWithTerminalError)
            && !["DO_WHILE", "JOIN"].contains(&&*task.task_type)
    };
    execution.status == WorkflowStatus::Terminated && !execution.tasks.iter().any(has_stopped_short)
}

/// Whether the server has completed a join because its calls were being cancelled. If it looks at such a run during
/// the retry, it does not end it again: it goes on as if those calls had failed.
fn has_joined_early(tasks: &[TaskRecord]) -> bool {
    let is_cancelled_call =
        |task: &TaskRecord| task.status == TaskStatus::Canceled && is_forked_call(&task.reference_task_name);
    let mut since = tasks.iter().skip_while(|task| !is_cancelled_call(task));
    since.any(|task| task.task_type == "JOIN" && task.status == TaskStatus::Completed)
}

/// The legs and members that have stopped short. An agent that is a tool is a call, which begins afresh if it had not ended.
fn unfinished(execution: &Execution) -> impl Iterator<Item = &String> {
    let started = execution
        .tasks
        .iter()
        .enumerate()
        .filter(|(_, task)| task.sub_workflow_id.is_some() && task.status != TaskStatus::Completed);
    started
        .filter(|(index, _)| execution.is_latest_attempt(*index))
        .filter(|(_, task)| !is_forked_call(&task.reference_task_name))
        .filter_map(|(_, task)| task.sub_workflow_id.as_ref())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_join_is_early_only_if_it_has_completed_after_a_cancelled_call() {
        let is_early = |call: &str, join: &str| {
            let task = |kind, reference, status| json!({"taskType": kind, "referenceTaskName": reference, "status": status});
            let tasks = json!([
                task("pay", "call_1_0__1", "COMPLETED"),
                task("JOIN", "clerk_fork_join__1", "COMPLETED"),
                task("SUB_WORKFLOW", "call_2_0__2", call),
                task("JOIN", "clerk_fork_join__2", join),
            ]);
            has_joined_early(&serde_json::from_str::<Vec<TaskRecord>>(&tasks.to_string()).unwrap())
        };
        assert!(is_early("CANCELED", "COMPLETED"));
        assert!(!is_early("CANCELED", "CANCELED"));
        assert!(!is_early("COMPLETED", "COMPLETED"));
    }

    #[test]
    fn an_attempt_is_replaced_only_if_it_has_stopped_short_and_its_step_has_a_later_one() {
        let is_replaced = |attempts: &[(&str, &str)]| {
            let task = |(reference, status): &(&str, &str)| json!({"taskType": "pay", "referenceTaskName": reference, "status": status});
            let execution =
                json!({"status": "TERMINATED", "tasks": attempts.iter().map(task).collect::<Vec<_>>()});
            has_replaced_attempt(&serde_json::from_str(&execution.to_string()).unwrap())
        };
        assert!(is_replaced(&[("call_1_0__1", "TIMED_OUT"), ("call_1_0__1", "COMPLETED")]));
        assert!(!is_replaced(&[("call_1_0__1", "TIMED_OUT"), ("call_1_1__1", "COMPLETED")]));
        assert!(!is_replaced(&[("call_1_0__1", "COMPLETED"), ("call_1_0__1", "COMPLETED")]));
    }
}
