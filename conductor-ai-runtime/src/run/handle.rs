//! A run, from any process.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use conductor_ai::Agent;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::earlier::{EarlierRun, Hosting};
use super::follow::{Follow, Reached};
use super::result::{finished, progress};
use super::waits::waits_of;
use super::{Wait, files};
use crate::client::patiently;
use crate::engine::{Engine, Feed, Journal};
use crate::journal::{Bulletin, Millis, Task, now};
use crate::{Error, ErrorKind, Result, RunResult, Status};

/// The waits of an external agent are in its own run, which is looked at so often.
const BETWEEN_LOOKS_OUTSIDE: Millis = 500;
const TIME_FOR_HINT: Duration = Duration::from_secs(2);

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
    pub(crate) engine: Engine,
    pub(super) execution_id: String,
    /// What a retry is served with.
    pub(super) agent: Option<Agent>,
    /// It is cancelled once the run's span has been handed over.
    pub(super) traced: Option<CancellationToken>,
    /// The workers of a run that has no journal.
    pub(super) hosting: Option<Arc<Hosting>>,
}

/// `None` while it is open.
pub(super) async fn conclude(engine: &Engine, journal: &Journal) -> Option<Result<RunResult>> {
    let (run, env) = (&journal.run, journal.env());
    let mut result = run.ending().map(|_| progress(&journal.row.id, run, env))?;
    Some(files::fill_in_small(&mut result.messages, engine).await.and_then(|()| finished(result, run, env)))
}

/// When it may have changed, though nothing has been added to it.
pub(super) fn next_look(journal: &Journal) -> Option<Millis> {
    let has_delegate = journal.run.steps.values().any(|step| matches!(step.task, Task::Delegate));
    journal.row.standing.deadline.into_iter().chain(has_delegate.then(|| now() + BETWEEN_LOOKS_OUTSIDE)).min()
}

impl RunHandle {
    pub(super) fn new(engine: &Engine, execution_id: String) -> Self {
        Self { engine: engine.clone(), execution_id, agent: None, traced: None, hosting: None }
    }

    /// The run's id.
    pub fn execution_id(&self) -> &str {
        &self.execution_id
    }

    /// The prompt that it was started with, before any hook or guardrail.
    pub async fn prompt(&self) -> Result<String> {
        if let Some(earlier) = self.earlier().await? {
            return earlier.prompt().await;
        }
        let journal = self.engine.load(&self.execution_id).await?;
        Ok(journal.run.root().map(|root| root.opening.prompt.clone()).unwrap_or_default())
    }

    /// Where it stands now.
    pub async fn status(&self) -> Result<Status> {
        if let Some(earlier) = self.earlier().await? {
            return Box::pin(earlier.status()).await;
        }
        if self.engine.conductor().is_none() {
            return Ok(self.engine.current_row(&self.execution_id).await?.standing.status);
        }
        let journal = self.engine.load(&self.execution_id).await?;
        Ok(match journal.row.standing.status {
            Status::Running if !self.waits_outside(&journal).await?.is_empty() => Status::Waiting,
            status => status,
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
        let (id, hint) =
            (&self.execution_id, tokio::time::timeout(TIME_FOR_HINT, Box::pin(self.hint())).await);
        let hint = hint.ok().flatten().map(|hint| format!("; {hint}")).unwrap_or_default();
        Err(Error::new(ErrorKind::Timeout, format!("run {id} has not ended after {limit:?}{hint}"))
            .of_run(id))
    }

    /// What holds it up.
    async fn hint(&self) -> Option<String> {
        if let Some(earlier) = self.earlier().await.ok()? {
            return earlier.hint().await;
        }
        let (mut journal, mut feed) = self.engine.follow(&self.execution_id).await.ok()?;
        let (row, entries, bulletins) = feed.read(0).await.ok()?;
        for entry in &entries {
            journal.run.apply(entry);
        }
        if let Some(earlier) = journal.run.behind() {
            return Some(format!("it is queued behind run {earlier}"));
        }
        if let Some((error, model, pause)) =
            journal.run.steps.values().find_map(|step| step.failed_model_call())
        {
            return Some(format!(
                "a model call has failed, and goes to `{model}` after a pause of {pause:?}: {error}"
            ));
        }
        if bulletins.iter().any(|posted| matches!(posted.bulletin, Bulletin::Queued(until) if until > now()))
        {
            return Some("a call waits for its model's `requests_per_minute`".to_owned());
        }
        if let Some(conductor) = self.engine.conductor()
            && let Some(hint) = conductor.hint(&journal).await
        {
            return Some(hint);
        }
        (row.claim.is_none() && journal.run.work().any(|(_, due)| due <= now())).then(|| {
            format!(
                "no worker has taken it, so `serve` the agent `{}`, with the code of version {}",
                row.agent, row.version
            )
        })
    }

    /// What it waits for now, at any depth of sub-agent.
    pub async fn waits(&self) -> Result<Vec<Wait>> {
        if let Some(earlier) = self.earlier().await? {
            return Box::pin(earlier.waits()).await;
        }
        let journal = self.engine.load(&self.execution_id).await?;
        Ok([waits_of(&self.engine, &journal), self.waits_outside(&journal).await?].concat())
    }

    /// Those of the external agents that work for it.
    pub(super) fn waits_outside<'a>(
        &'a self,
        journal: &'a Journal,
    ) -> futures_util::future::BoxFuture<'a, Result<Vec<Wait>>> {
        Box::pin(async move {
            let (Some(conductor), mut waits) = (self.engine.conductor(), Vec::new()) else {
                return Ok(Vec::new());
            };
            for id in conductor.delegates(journal).await? {
                waits.extend(
                    crate::error::if_found(Self::new(&self.engine, id).waits().await)?.into_iter().flatten(),
                );
            }
            Ok(waits)
        })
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

    pub(super) async fn follow(&self, how: Follow) -> Result<Reached> {
        let following = async {
            match patiently(|| self.earlier()).await? {
                Some(earlier) => Box::pin(earlier.follow(how)).await,
                None => Box::pin(self.follow_journal(how)).await,
            }
        };
        following.await.map_err(|error| error.of_run(&self.execution_id))
    }

    async fn follow_journal(&self, how: Follow) -> Result<Reached> {
        let (mut journal, mut feed) = self.engine.follow(&self.execution_id).await?;
        let may_delegate = how == Follow::ToWait && journal.program.has_external_agent();
        if !may_delegate {
            feed.skip_progress();
        }
        let reached = loop {
            journal.row = feed.row().await?;
            let status = journal.row.standing.status;
            if status == Status::Ended || (how == Follow::ToWait && status != Status::Running) || may_delegate
            {
                if journal.run.length == 0 {
                    journal.run = self.engine.recall(&self.execution_id);
                }
                let (row, entries, _) = feed.read(journal.run.length).await?;
                journal.row = row;
                for entry in &entries {
                    journal.run.apply(entry);
                }
                if let Some(result) = conclude(&self.engine, &journal).await {
                    self.until_over(&mut feed).await;
                    break Reached::End(result);
                }
                let mut waits = waits_of(&self.engine, &journal);
                if may_delegate {
                    waits.extend(patiently(|| self.waits_outside(&journal)).await?);
                }
                if let Some(wait) = waits.into_iter().next().filter(|_| how == Follow::ToWait) {
                    break Reached::Wait(wait);
                }
            }
            feed.until_changed(next_look(&journal)).await?;
        };
        self.engine.shelve(journal);
        Ok(reached)
    }

    /// For a run that has ended: the process may exit once this completes.
    pub(super) async fn until_over(&self, feed: &mut Feed) {
        feed.until_settled().await;
        if let Some(traced) = &self.traced {
            traced.cancelled().await;
        }
    }

    /// However it ends.
    pub(super) async fn until_ended(&self) -> Result<()> {
        self.follow(Follow::ToEnd).await.map(drop)
    }

    /// `None` if it has none.
    pub(crate) async fn journal(&self) -> Result<Option<Journal>> {
        if self.earlier().await?.is_some() {
            return Ok(None);
        }
        self.engine.load(&self.execution_id).await.map(Some)
    }

    /// `None` if it has a journal.
    pub(super) async fn earlier(&self) -> Result<Option<EarlierRun>> {
        let Some(conductor) = self.engine.conductor() else { return Ok(None) };
        let id = self.execution_id.as_str();
        // Any other text could name another route.
        if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(Error::new(ErrorKind::NotFound, format!("{id:?} is not an execution id")));
        }
        Ok((!conductor.has_journal(id).await?).then(|| EarlierRun::new(conductor, id, self.hosting.clone())))
    }

    #[cfg(feature = "replay")]
    pub(crate) async fn has_journal(&self) -> Result<bool> {
        Ok(self.earlier().await?.is_none())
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
