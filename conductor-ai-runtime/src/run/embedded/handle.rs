//! Follows and steers a run through its journal.

use std::sync::Arc;
use std::time::Duration;

use conductor_ai::Agent;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::waits::waits_of;
use crate::embedded::{Engine, Journal, RunRow, Watch};
use crate::error::still_running;
use crate::journal::{Bulletin, now};
use crate::machine::{Mail, Refused};
use crate::run::follow::{Follow, Reached};
use crate::run::mailing::check_mail;
use crate::run::refusals::{MAX_SIGNAL_BYTES, too_late};
use crate::run::result::{finished, progress};
use crate::{Error, ErrorKind, Result, RunResult, Status, Wait};

/// A run whose step cannot be stored is given this long before those who follow it are told.
const PATIENCE_WITH_DISK: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct EmbeddedRun {
    pub engine: Arc<Engine>,
    pub id: String,
    /// What a retry is served with.
    pub(super) agent: Option<Agent>,
    /// It is cancelled once the run's span has been handed over.
    pub(super) traced: Option<CancellationToken>,
}

/// `None` while it is open.
pub(super) fn conclude(journal: &Journal) -> Option<Result<RunResult>> {
    let (run, env) = (&journal.run, journal.env());
    run.ending().map(|_| finished(progress(&journal.row.id, run, env), run, env))
}

impl EmbeddedRun {
    pub async fn prompt(&self) -> Result<String> {
        Ok(self
            .engine
            .load(&self.id)
            .await?
            .run
            .root()
            .map(|root| root.opening.prompt.clone())
            .unwrap_or_default())
    }

    /// With what the passing of time has settled.
    pub(super) async fn row(&self) -> Result<RunRow> {
        let row = self.engine.row(&self.id).await?;
        if row.standing.deadline.is_none_or(|deadline| deadline > now()) {
            return Ok(row);
        }
        self.engine.load_current(&self.id).await?;
        self.engine.row(&self.id).await
    }

    pub async fn status(&self) -> Result<Status> {
        Ok(self.row().await?.standing.status)
    }

    pub async fn waits(&self) -> Result<Vec<Wait>> {
        Ok(waits_of(&self.engine, &self.engine.load_current(&self.id).await?))
    }

    #[cfg(feature = "replay")]
    pub fn wait_at(&self, journal: &Journal, step: crate::journal::Id) -> Option<Wait> {
        super::waits::wait_at(&self.engine, journal, step)
    }

    pub async fn follow(&self, how: Follow) -> Result<Reached> {
        let mut watch = self.engine.database.watch(self.engine.row(&self.id).await?.number);
        loop {
            let standing = self.row().await?.standing;
            if standing.status == Status::Ended
                || (how != Follow::ToEnd && standing.status != Status::Running)
            {
                let journal = self.engine.load(&self.id).await?;
                if let Some(result) = conclude(&journal) {
                    self.until_traced().await;
                    return Ok(Reached::End(result));
                }
                if let Some(wait) =
                    waits_of(&self.engine, &journal).into_iter().next().filter(|_| how != Follow::ToEnd)
                {
                    return Ok(Reached::Wait(wait));
                }
            }
            self.until_changed(&mut watch, standing.deadline).await?;
        }
    }

    pub(super) async fn until_traced(&self) {
        if let Some(traced) = &self.traced {
            traced.cancelled().await;
        }
    }

    /// Or until the `deadline`. The error says that the run's driver cannot store its step.
    pub(super) async fn until_changed(&self, watch: &mut Watch, deadline: Option<u64>) -> Result<()> {
        let left =
            deadline.map_or(Duration::MAX, |deadline| Duration::from_millis(deadline.saturating_sub(now())));
        if watch.news.borrow().problem.is_none() {
            drop(tokio::time::timeout(left, watch.news.changed()).await);
            return Ok(());
        }
        drop(
            tokio::time::timeout(PATIENCE_WITH_DISK, watch.news.wait_for(|news| news.problem.is_none()))
                .await,
        );
        let problem = watch.news.borrow().problem.clone();
        problem.map_or(Ok(()), |problem| {
            let cause = self.engine.database.error(&problem);
            Err(Error::new(cause.kind(), format!("{cause}. Run {} goes on once it can", self.id))
                .of_run(&self.id))
        })
    }

    /// What holds the run up, as the end of a sentence.
    pub async fn hint(&self) -> String {
        let Ok(journal) = self.engine.load(&self.id).await else { return String::new() };
        let Journal { row, run, .. } = &journal;
        if let Some((error, model, pause)) = run.steps.values().find_map(|step| step.failed_model_call()) {
            return format!(
                "; a model call has failed, and goes to `{model}` after a pause of {pause:?}: {error}"
            );
        }
        let number = row.number;
        let posted =
            self.engine.database.read(move |store| store.bulletins(number, 0)).await.unwrap_or_default();
        if posted.iter().any(|posted| matches!(posted.bulletin, Bulletin::Queued(until) if until > now())) {
            return "; a call waits for its model's `requests_per_minute`".to_owned();
        }
        if row.claim.is_none() && run.work().any(|(_, due)| due <= now()) {
            return format!(
                "; no worker has taken it, so `serve` the agent `{}`, with the code of version {}",
                row.agent, row.version
            );
        }
        String::new()
    }

    pub async fn signal(&self, text: &str) -> Result<()> {
        if text.trim().is_empty() || text.len() > MAX_SIGNAL_BYTES {
            return Err(Error::invalid(format!(
                "a signal must have text, of up to {MAX_SIGNAL_BYTES} bytes"
            )));
        }
        self.send(Mail::Signal(text.to_owned())).await
    }

    pub async fn send_message(&self, message: Value) -> Result<()> {
        check_mail(&message, "a message")?;
        self.send(Mail::Message(message)).await
    }

    pub async fn send(&self, mail: Mail) -> Result<()> {
        self.engine.send(&self.id, mail).await?.map_err(|refused| self.refusal(&refused))
    }

    pub async fn delete(&self) -> Result<()> {
        self.row().await?;
        self.engine.delete(&self.id).await
    }

    pub(super) fn refusal(&self, refused: &Refused) -> Error {
        let id = &self.id;
        let not_retried = |problem| {
            Error::invalid(format!("run {id} cannot be retried: {problem}; start another, or `fork` it"))
        };
        match refused {
            Refused::HasEnded | Refused::NoSuchWait => too_late(id),
            Refused::TooLate => Error::new(
                ErrorKind::NotRunning,
                format!("no model of run {id} has a turn left in which to read a signal; start another run"),
            ),
            Refused::HasNotEnded => still_running(id, "retried"),
            Refused::NothingToRetry(None) => not_retried("it has finished".to_owned()),
            Refused::NothingToRetry(Some(crate::Outcome::OverBudget { .. })) => {
                not_retried("its budget is used up".to_owned())
            }
            Refused::NothingToRetry(Some(outcome)) => not_retried(format!(
                "no step has failed, and its own rules have ended it (`{}`)",
                crate::trace::kind_of(outcome)
            )),
        }
        .of_run(id)
    }
}
