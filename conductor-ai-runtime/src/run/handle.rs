//! A run, from any process.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tracing::Instrument;

use super::Wait;
use super::follow::{Follow, Reached};
use super::hosting::Hosting;
use super::patience::patiently;
use super::pulse::Pulse;
use super::reading::conclude;
use super::spans::OpenTrace;
use super::watch::Watch;
use crate::client::{Api, TaskRecord, TaskStatus, WorkflowStatus};
use crate::protocol::history::retries;
use crate::protocol::model_call::Retry;
use crate::protocol::payload::output;
use crate::trace::Tracer;
use crate::{Error, ErrorKind, Result, RunResult, Status};

/// Follows and steers one run. It holds only the run's id, so any process can make one.
///
/// Dropping it does nothing to the run, which its runtime goes on serving.
///
/// ```no_run
/// # async fn example(client: conductor_ai_runtime::AgentClient, id: &str) -> conductor_ai_runtime::Result<()> {
/// let handle = client.handle(id);
/// handle.signal("Answer in French.").await?;
/// println!("{}", handle.result().await?.text());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct RunHandle {
    pub(crate) api: Api,
    #[cfg(feature = "embedded")]
    pub(crate) embedded: Option<super::embedded::EmbeddedRun>,
    pub(super) execution_id: String,
    pub(super) hosting: Option<Arc<Hosting>>,
    pub(super) tracer: Tracer,
    pub(super) trace: Option<Arc<OpenTrace>>,
}

impl RunHandle {
    /// The run's id on the server.
    pub fn execution_id(&self) -> &str {
        &self.execution_id
    }

    /// The prompt that it was started with, before any hook or guardrail.
    pub async fn prompt(&self) -> Result<String> {
        #[cfg(feature = "embedded")]
        if let Some(run) = &self.embedded {
            return run.prompt().await;
        }
        let id = self.id()?;
        let record = self.api.workflow_record(id).await.map_err(|error| error.of_run(id))?;
        Ok(record["input"]["prompt"].as_str().unwrap_or_default().to_owned())
    }

    /// Where it stands now.
    pub async fn status(&self) -> Result<Status> {
        #[cfg(feature = "embedded")]
        if let Some(run) = &self.embedded {
            return run.status().await;
        }
        Ok(match self.api.standing(self.id()?).await?.status {
            WorkflowStatus::Paused => Status::Paused,
            WorkflowStatus::Running if self.waits().await?.is_empty() => Status::Running,
            WorkflowStatus::Running => Status::Waiting,
            _ => Status::Ended,
        })
    }

    /// Waits for the end, through any waits and any outage of the server.
    ///
    /// Only an answer is `Ok`. For any other end, see [`Error::outcome`]. A refusal of the
    /// credentials is an error too, after which the run goes on, and this can be called again.
    pub async fn result(&self) -> Result<RunResult> {
        self.finish(Follow::ToEnd).await
    }

    /// As [`result`](Self::result), but gives up after `limit`. The run goes on.
    pub async fn result_within(&self, limit: Duration) -> Result<RunResult> {
        if let Ok(result) = tokio::time::timeout(limit, self.result()).await {
            return result;
        }
        let (id, hint) = (&self.execution_id, Box::pin(self.hint()).await);
        Err(Error::new(ErrorKind::Timeout, format!("run {id} has not ended after {limit:?}{hint}"))
            .of_run(id))
    }

    /// What holds it up, as the end of a sentence.
    async fn hint(&self) -> String {
        #[cfg(feature = "embedded")]
        if let Some(run) = &self.embedded {
            return run.hint().await;
        }
        let id = &self.execution_id;
        let queued = async {
            let mut watch = Watch::new(&self.api, id);
            watch.look(None).await?;
            self.api.open_tasks(watch.innermost().first().unwrap_or(id)).await
        };
        let queued = tokio::time::timeout(Duration::from_secs(2), queued).await;
        let hint = |task: TaskRecord| {
            if let Some(reason) = task.output_data[output::HANDED_BACK]["reason"].as_str() {
                return Some(format!("; its task `{}` is handed back: {reason}", task.task_type));
            }
            if task.output_data.get(output::QUEUED).is_some() {
                return Some(format!(
                    "; its task `{}` waits for the model's `requests_per_minute`",
                    task.task_type
                ));
            }
            if let Some(Retry { error, next_model, pause, .. }) = retries(&task).pop() {
                return Some(format!(
                    "; a model call has failed, and goes to `{next_model}` after a pause of {pause:?}: {error}"
                ));
            }
            let is_queued =
                task.status == TaskStatus::Scheduled && task.task_type.contains(char::is_lowercase);
            is_queued.then(|| format!("; no worker has taken its task `{}`", task.task_type))
        };
        queued.into_iter().flatten().flatten().find_map(hint).unwrap_or_default()
    }

    /// What it waits for now, at any depth of sub-agent.
    pub async fn waits(&self) -> Result<Vec<Wait>> {
        #[cfg(feature = "embedded")]
        if let Some(run) = &self.embedded {
            return run.waits().await;
        }
        let mut watch = Watch::new(&self.api, self.id()?);
        watch.look(None).await?;
        Ok(watch.waits())
    }

    /// The wait with this [id](Wait::id), for an answer that comes in a later request or another process.
    ///
    /// If that wait is over, the error's kind is [`ErrorKind::NothingWaiting`].
    pub async fn wait(&self, wait_id: impl AsRef<str>) -> Result<Wait> {
        let (id, wait_id) = (&self.execution_id, wait_id.as_ref().trim());
        self.waits().await?.into_iter().find(|wait| wait.id().eq_ignore_ascii_case(wait_id)).ok_or_else(
            || {
                let message =
                    format!("run {id} has no open wait {wait_id:?}; `waits` gives those that it has");
                Error::new(ErrorKind::NothingWaiting, message).of_run(id)
            },
        )
    }

    /// Waits until it needs a person or a message. `None` if it ends first.
    pub async fn next_wait(&self) -> Result<Option<Wait>> {
        Ok(match self.follow(Follow::ToWait).await? {
            Reached::Wait(wait) => Some(wait),
            Reached::End(_) => None,
        })
    }

    /// [Approves](Wait::approve) the one wait that is open now.
    pub async fn approve(&self, comment: &str) -> Result<()> {
        self.only_wait().await?.approve(comment).await
    }

    /// [Rejects](Wait::reject) the one wait that is open now.
    pub async fn reject(&self, reason: &str) -> Result<()> {
        self.only_wait().await?.reject(reason).await
    }

    /// [Responds](Wait::respond) to the one wait that is open now.
    pub async fn respond(&self, response: impl Into<Value>) -> Result<()> {
        self.only_wait().await?.respond(response).await
    }

    /// A wait that is reached is an error, since the caller has no handle to answer it with.
    pub(super) async fn finish(&self, how: Follow) -> Result<RunResult> {
        match self.follow(how).await? {
            Reached::End(result) => result,
            Reached::Wait(wait) => {
                let id = &self.execution_id;
                let message = format!(
                    "run {id} is in {wait}; answer through `handle(execution_id)`, or use `start` in place of `run`"
                );
                Err(Error::new(ErrorKind::Waiting, message).of_run(id))
            }
        }
    }

    async fn follow(&self, how: Follow) -> Result<Reached> {
        #[cfg(feature = "embedded")]
        if let Some(run) = &self.embedded {
            return Box::pin(run.follow(how)).await;
        }
        let id = self.id()?;
        let following = async {
            let mut pulse = Pulse::new(&self.api, id);
            let mut watch = Watch::new(&self.api, id).patient();
            let mut hint = None;
            if how == Follow::FromStartToWait {
                pulse = pulse.unhurried();
                hint = pulse.next_milestone().await;
            }
            loop {
                if hint.as_deref() == Some("done")
                    || patiently(|| self.api.standing(id)).await?.status.has_ended()
                {
                    let execution = patiently(|| self.api.execution(id)).await?;
                    if execution.status.has_ended() {
                        self.hosting.iter().for_each(|hosting| hosting.release());
                        let result = patiently(|| Box::pin(conclude(&self.api, id, &execution))).await;
                        if let Some(trace) = &self.trace {
                            Box::pin(trace.finish(&execution, &result)).await;
                        }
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

    async fn only_wait(&self) -> Result<Wait> {
        let id = &self.execution_id;
        match <[Wait; 1]>::try_from(self.waits().await?) {
            Ok([wait]) => Ok(wait),
            Err(waits) if waits.is_empty() => {
                let message = format!("run {id} is not waiting for anything; `next_wait` returns once it is");
                Err(Error::new(ErrorKind::NothingWaiting, message).of_run(id))
            }
            Err(waits) => {
                Err(Error::invalid(format!("run {id} has {} waits; answer each of `waits()`", waits.len()))
                    .of_run(id))
            }
        }
    }

    /// The id, unless it is text that could name another route.
    pub(super) fn id(&self) -> Result<&str> {
        let id = self.execution_id.as_str();
        if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(Error::new(ErrorKind::NotFound, format!("{id:?} is not an execution id")));
        }
        Ok(id)
    }
}

/// Runs a start as a task of its own: a caller that gave up halfway would leave a run without workers.
pub(super) async fn to_its_end(
    start: impl Future<Output = Result<RunHandle>> + Send + 'static,
) -> Result<RunHandle> {
    tokio::spawn(start).await.unwrap_or_else(|error| {
        Err(Error::new(ErrorKind::NotServed, format!("the start was cut short: {error}")))
    })
}

impl fmt::Debug for RunHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RunHandle").field("execution_id", &self.execution_id).finish_non_exhaustive()
    }
}
