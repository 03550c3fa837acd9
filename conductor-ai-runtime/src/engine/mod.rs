//! The two engines. Each stores journals and finds a [driver] for each run, and decides nothing about agents.
//!
//! Any process may add to a journal, if what it adds follows from all that is there. That is how mail is taken once. Only
//! the one driver that has claimed a run does its steps.

pub(crate) mod conductor;
mod driver;
#[cfg(feature = "embedded")]
pub(crate) mod embedded;
mod queue;
mod row;
mod site;

use std::sync::Arc;

use conductor_ai::Agent;
use futures_util::future::BoxFuture;

use self::conductor::Conductor;
#[cfg(feature = "embedded")]
use self::embedded::Embedded;
pub(crate) use self::row::{Draft, Journal, Posted, RunRow, Started};
pub(crate) use self::site::{Served, Site, Version};
use crate::files::Source;
use crate::journal::{Entry, Millis};
use crate::machine::{Mail, Program, Refused, Run};
use crate::{Error, Health, Result};

#[derive(Clone)]
pub(crate) enum Engine {
    Conductor(Arc<Conductor>),
    #[cfg(feature = "embedded")]
    Embedded(Arc<Embedded>),
}

/// One run, as it grows.
pub(crate) enum Feed {
    Conductor(Box<conductor::Feed>),
    #[cfg(feature = "embedded")]
    Embedded(embedded::Feed),
}

/// Both have the method.
macro_rules! either {
    ($value:expr, $own:ident => $call:expr) => {
        match $value {
            Self::Conductor($own) => $call,
            #[cfg(feature = "embedded")]
            Self::Embedded($own) => $call,
        }
    };
}

impl Engine {
    pub fn site(&self) -> &Arc<Site> {
        either!(self, own => &own.site)
    }

    #[cfg_attr(
        not(feature = "embedded"),
        expect(clippy::unnecessary_wraps, reason = "there is no other engine")
    )]
    pub fn conductor(&self) -> Option<&Arc<Conductor>> {
        match self {
            Self::Conductor(conductor) => Some(conductor),
            #[cfg(feature = "embedded")]
            Self::Embedded(_) => None,
        }
    }

    /// The current one of an agent in our domain.
    pub async fn current_version(&self, agent: &str) -> Result<u32> {
        match self {
            Self::Conductor(own) => {
                let wanted = crate::deploy::Wanted::Current(own.site.config.domain.as_deref());
                Ok(crate::deploy::look_up(&own.api, agent, wanted).await?.0)
            }
            #[cfg(feature = "embedded")]
            Self::Embedded(own) => Ok(own.version(agent, None).await?.number()),
        }
    }

    /// Makes it the version that a start by name runs in our domain.
    pub async fn deploy(&self, agent: &Agent) -> Result<Version> {
        either!(self, own => Box::pin(own.deploy(agent)).await)
    }

    /// Registers it. Fails if this process lacks a key or a feature that it needs.
    pub async fn prepare(&self, agent: &Agent) -> Result<Served> {
        self.site().check_is_up()?;
        if let Some(served) = self.site().recall(agent) {
            return Ok(served);
        }
        let version = either!(self, own => Box::pin(own.prepare(agent)).await)?;
        Ok(self.site().remember(agent, version))
    }

    /// If it is `served`, this runtime alone drives it, for as long as that lives.
    pub async fn start(&self, version: &Version, draft: Draft, served: Option<&Served>) -> Result<Started> {
        either!(self, own => Box::pin(own.start(version, draft, served)).await)
    }

    /// Highest first.
    pub async fn versions(&self, agent: &str) -> Result<Vec<u32>> {
        either!(self, own => own.versions(agent).await)
    }

    /// Whether any process has begun to serve `agent` in our domain, as far as the engine knows.
    pub async fn has_been_served(&self, agent: &str) -> Result<bool> {
        either!(self, own => own.has_been_served(agent).await)
    }

    pub async fn row(&self, id: &str) -> Result<RunRow> {
        either!(self, own => Box::pin(own.row(id)).await)
    }

    /// The run as it stands, its program, and all its entries.
    pub async fn read(&self, id: &str) -> Result<(RunRow, Arc<Program>, Vec<Entry>)> {
        either!(self, own => Box::pin(own.read_whole(id)).await)
    }

    /// With what the passing of time has settled. So a deadline holds even if nothing serves the run.
    pub async fn load(&self, id: &str) -> Result<Journal> {
        let journal = either!(self, own => Box::pin(own.load(id)).await)?;
        if journal.row.standing.is_overdue() {
            return self.deliver(id, None).await.map(|(journal, _)| journal);
        }
        Ok(journal)
    }

    /// The fold of as many of the run's entries as were last [shelved](Self::shelve), or of none.
    #[cfg_attr(not(feature = "embedded"), expect(unused_variables, reason = "only that engine keeps folds"))]
    pub fn recall(&self, id: &str) -> Run {
        match self {
            // It keeps the entries themselves.
            Self::Conductor(_) => Run::default(),
            #[cfg(feature = "embedded")]
            Self::Embedded(own) => own.recall(id),
        }
    }

    /// Spares the run's next reader in this process the entries that the `journal` has.
    pub fn shelve(&self, journal: Journal) {
        match self {
            Self::Conductor(_) => drop(journal),
            #[cfg(feature = "embedded")]
            Self::Embedded(own) => own.shelve(journal),
        }
    }

    /// The same for its row alone.
    pub async fn current_row(&self, id: &str) -> Result<RunRow> {
        let row = self.row(id).await?;
        if row.standing.is_overdue() { Ok(self.load(id).await?.row) } else { Ok(row) }
    }

    /// The inner error says why the run has not taken it.
    pub async fn send(&self, id: &str, mail: Mail) -> Result<Result<(), Refused>> {
        let (journal, taken) = self.deliver(id, Some(mail)).await?;
        self.shelve(journal);
        Ok(taken)
    }

    async fn deliver(&self, id: &str, mail: Option<Mail>) -> Result<(Journal, Result<(), Refused>)> {
        either!(self, own => Box::pin(own.deliver(id, mail, None)).await)
    }

    /// This runtime serves the run if it is given the code.
    pub async fn retry(&self, id: &str, served: Option<&Served>) -> Result<Result<(), Refused>> {
        if let Some(served) = served
            && let Some(problem) = served.lack_for(&self.read(id).await?.1)
        {
            return Err(Error::invalid(problem).of_run(id));
        }
        either!(self, own => Box::pin(own.deliver(id, Some(Mail::Retry), served)).await)
            .map(|(_, taken)| taken)
    }

    /// Drives it as soon as nobody else does. Of several calls for one run, the latest counts.
    pub fn take_over(&self, row: &RunRow, served: &Served) {
        if row.standing.ended.is_none() {
            either!(self, own => own.take_over(row, served));
        }
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        // Its deadline may have ended it. One that cannot be read may still be deleted.
        drop(self.current_row(id).await);
        either!(self, own => Box::pin(own.delete(id)).await)
    }

    /// With a journal to which no entry has been applied.
    pub async fn follow(&self, id: &str) -> Result<(Journal, Feed)> {
        match self {
            Self::Conductor(own) => {
                Box::pin(own.follow(id)).await.map(|(run, feed)| (run, Feed::Conductor(Box::new(feed))))
            }
            #[cfg(feature = "embedded")]
            Self::Embedded(own) => own.follow(id).await.map(|(run, feed)| (run, Feed::Embedded(feed))),
        }
    }

    pub async fn shutdown(&self) {
        let site = self.site();
        site.shutdown.cancel();
        site.tasks.close();
        if let Some(conductor) = self.conductor() {
            return tokio::join!(site.tasks.wait(), conductor.worker.shutdown()).0;
        }
        site.tasks.wait().await;
    }

    pub fn health(&self) -> Health {
        either!(self, own => own.health())
    }
}

impl Source for Engine {
    fn file<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>>> {
        either!(self, own => own.file(key))
    }
}

impl Feed {
    /// From now on, it may leave out a change after which the run is simply running. Its row must be read next.
    pub fn skip_progress(&mut self) {
        match self {
            Self::Conductor(_) => {}
            #[cfg(feature = "embedded")]
            Self::Embedded(own) => own.skip_progress(),
        }
    }

    /// The run as it stands, with what the passing of time has settled.
    pub async fn row(&mut self) -> Result<RunRow> {
        either!(self, own => Box::pin(own.row()).await)
    }

    /// The run as it stands, with its entries after the first `skipped`, and the bulletins that are new.
    pub async fn read(&mut self, skipped: usize) -> Result<(RunRow, Vec<Entry>, Vec<Posted>)> {
        either!(self, own => Box::pin(own.read(skipped)).await)
    }

    /// Completes once there may be more to read, or at that `time`. The error says that the run cannot go on for now.
    pub async fn until_changed(&mut self, time: Option<Millis>) -> Result<()> {
        either!(self, own => Box::pin(own.until_changed(time)).await)
    }

    /// For a run that has ended: the process may exit once this completes.
    pub async fn until_settled(&mut self) {
        match self {
            Self::Conductor(own) => Box::pin(own.until_settled()).await,
            #[cfg(feature = "embedded")]
            Self::Embedded(_) => {}
        }
    }
}
