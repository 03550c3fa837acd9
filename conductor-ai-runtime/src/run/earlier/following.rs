//! Where a run stands, and following it to a wait or to its end.

use tracing::Instrument;

use super::EarlierRun;
use super::pulse::Pulse;
use super::reading::conclude;
use super::watch::Watch;
use crate::client::{Record, TaskRecord, TaskStatus, WorkflowStatus, patiently};
use crate::protocol::sealed::unseal;
use crate::protocol::stamp::Stamp;
use crate::run::earlier::protocol::history::retries;
use crate::run::earlier::protocol::model_call::Retry;
use crate::run::earlier::protocol::payload::output;
use crate::run::earlier::protocol::record::End;
use crate::run::follow::{Follow, Reached};
use crate::{Outcome, Result, RunResult, Status, Wait};

impl EarlierRun {
    pub async fn prompt(&self) -> Result<String> {
        let record = self.api.workflow_record(&self.execution_id).await?;
        Ok(record["input"]["prompt"].as_str().unwrap_or_default().to_owned())
    }

    pub async fn status(&self) -> Result<Status> {
        self.status_beside(self.api.standing(&self.execution_id).await?.status).await
    }

    /// For a list, which has read its `record`.
    pub async fn standing(&self, record: &Record) -> Result<(Status, Option<Outcome>)> {
        let end = record.output["end"].as_str().and_then(|sealed| unseal::<End>(sealed).ok());
        let outcome = match (record.status, end) {
            (WorkflowStatus::Running | WorkflowStatus::Paused, _) => None,
            (WorkflowStatus::Completed, _) if Stamp::of(&record.definition).format.is_some() => None,
            (WorkflowStatus::Failed, Some(end)) => Some(end.outcome()),
            // It may be a member that has ended it.
            _ => {
                match Box::pin(conclude(&self.api, &record.id, &self.api.execution(&record.id).await?)).await
                {
                    Ok(_) => None,
                    Err(error) if error.is_retryable() => return Err(error),
                    Err(error) => Some(error.outcome().cloned().unwrap_or(Outcome::Failed)),
                }
            }
        };
        Ok((self.status_beside(record.status).await?, outcome))
    }

    async fn status_beside(&self, status: WorkflowStatus) -> Result<Status> {
        Ok(match status {
            WorkflowStatus::Paused => Status::Paused,
            WorkflowStatus::Running if self.waits().await?.is_empty() => Status::Running,
            WorkflowStatus::Running => Status::Waiting,
            _ => Status::Ended,
        })
    }

    pub async fn waits(&self) -> Result<Vec<Wait>> {
        let mut watch = Watch::new(&self.api, &self.execution_id);
        watch.look(None).await?;
        Ok(watch.waits())
    }

    /// What holds it up.
    pub async fn hint(&self) -> Option<String> {
        let mut watch = Watch::new(&self.api, &self.execution_id);
        watch.look(None).await.ok()?;
        let queued =
            self.api.open_tasks(watch.innermost().first().unwrap_or(&self.execution_id)).await.ok()?;
        let hint = |task: TaskRecord| {
            if let Some(reason) = task.output_data[output::HANDED_BACK]["reason"].as_str() {
                return Some(format!("its task `{}` is handed back: {reason}", task.task_type));
            }
            if task.output_data.get(output::QUEUED).is_some() {
                return Some(format!(
                    "its task `{}` waits for the model's `requests_per_minute`",
                    task.task_type
                ));
            }
            if let Some(Retry { error, next_model, pause, .. }) = retries(&task).pop() {
                return Some(format!(
                    "a model call has failed, and goes to `{next_model}` after a pause of {pause:?}: {error}"
                ));
            }
            let is_queued =
                task.status == TaskStatus::Scheduled && task.task_type.contains(char::is_lowercase);
            is_queued.then(|| format!("no worker has taken its task `{}`", task.task_type))
        };
        queued.into_iter().find_map(hint)
    }

    pub(super) async fn result(&self) -> Result<RunResult> {
        loop {
            if let Reached::End(result) = self.follow(Follow::ToEnd).await? {
                return result;
            }
        }
    }

    pub async fn follow(&self, how: Follow) -> Result<Reached> {
        let id = &*self.execution_id;
        let following = async {
            let mut pulse = Pulse::new(&self.api, id);
            let mut watch = Watch::new(&self.api, id).patient();
            let mut hint = None;
            loop {
                if hint.as_deref() == Some("done")
                    || patiently(|| self.api.standing(id)).await?.status.has_ended()
                {
                    let execution = patiently(|| self.api.execution(id)).await?;
                    if execution.status.has_ended() {
                        self.hosting.iter().for_each(|hosting| hosting.release());
                        let result = patiently(|| Box::pin(conclude(&self.api, id, &execution))).await;
                        return Ok(Reached::End(result));
                    }
                } else if how == Follow::ToEnd {
                    pulse.find_stalls(&mut watch).await;
                } else {
                    watch.look(None).await?;
                    pulse.note(&watch);
                    if let Some(wait) = watch.waits().into_iter().next() {
                        return Ok(Reached::Wait(wait));
                    }
                }
                hint = pulse.next_milestone().await;
            }
        };
        let reached: Result<Reached> =
            Box::pin(following).instrument(tracing::info_span!("run", execution_id = id)).await;
        reached.map_err(|error| error.of_run(id))
    }
}
