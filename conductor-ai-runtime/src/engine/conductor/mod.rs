//! The engine on a Conductor server. `docs/workflow.md` describes what a run is there.
//!
//! The server stores the journal in [pages](page), and runs none of the loop. A run's own execution [mirrors](mirror) it
//! for Conductor's routes, and lends it to a worker. Each of its [steps] that is the user's code or the server's work
//! is a task.

mod bell;
mod book;
mod chats;
mod claim;
mod delete;
mod dialect;
mod errand;
mod feed;
mod files;
mod herald;
mod hints;
mod holding;
pub(crate) mod keys;
mod lease;
mod mirror;
pub(crate) mod numbering;
mod page;
mod patrol;
mod reading;
mod root;
mod serve;
mod start;
mod steps;
mod volume;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use conductor_ai::__runtime::{BoxFuture, agent_spec};
use conductor_ai::{Agent, TokenUsage};

use self::bell::Bell;
use self::book::Shelf;
use self::claim::Claim;
pub(crate) use self::feed::Feed;
use self::lease::{Busy, FIRST_RENEWAL, Terms};
use self::mirror::Role;
use self::numbering::check_is_last;
pub(crate) use self::reading::has_journal;
use self::root::Note;
pub(crate) use self::steps::failure_of_model;
use super::{Journal, RunRow, Served, Site, Version};
use crate::cache::Cache;
use crate::client::Api;
use crate::deploy::{self, Deployer, Wanted};
use crate::journal::{End, Entry};
use crate::machine::{Mail, Program, Refused};
use crate::protocol::codec::decode;
use crate::protocol::stamp::Stamp;
use crate::worker::Worker;
use crate::workflow::root::shift_task;
use crate::{Deployment, Error, ErrorKind, Health, Outcome, Result, host};

/// Of programs. An agent that is built for each request may have a version for each.
const MAX_REMEMBERED: usize = 256;

/// Gives the tokens that a run without a journal has used, by the name of each model.
pub(crate) type UsageReader = fn(Api, String) -> BoxFuture<Result<BTreeMap<String, TokenUsage>>>;

pub(crate) struct Conductor {
    pub site: Arc<Site>,
    pub api: Api,
    pub deployer: Deployer,
    pub worker: Worker,
    pub seen: numbering::Seen,
    terms: Terms,
    busy: Busy,
    keepers_api: OnceLock<Api>,
    shelf: Shelf,
    /// By the fingerprints of their workflows.
    programs: Cache<String, Arc<Program>, MAX_REMEMBERED>,
    awaited: holding::Awaited,
    read_usage: UsageReader,
}

fn not_found(id: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the server has no run {id:?}; check the execution id"))
        .with_status(404)
        .of_run(id)
}

impl Conductor {
    /// It starts nothing, and needs no executor.
    pub fn new(api: Api, site: Arc<Site>, read_usage: UsageReader) -> Arc<Self> {
        let (config, (keepers_api, shelf, programs, awaited)) = (&*site.config, Default::default());
        Arc::new(Self {
            seen: numbering::Seen::default(),
            deployer: Deployer::new(api.clone(), config.clone()),
            worker: Worker::new(api.clone(), config.clone()),
            terms: Terms::of(config),
            busy: Busy::default(),
            site,
            api,
            keepers_api,
            shelf,
            programs,
            awaited,
            read_usage,
        })
    }

    pub async fn deploy(&self, agent: &Agent) -> Result<Version> {
        let version = self.register(agent).await?;
        self.deployer.make_current(&version.deployment, None).await.map(|()| version)
    }

    pub async fn prepare(&self, agent: &Agent) -> Result<Version> {
        for job in agent_spec(agent).jobs() {
            host::check(&job.duty, &self.site.kit).await?;
        }
        self.register(agent).await
    }

    /// An agent that any process may start. It has no program if its runs would have no journal.
    pub async fn find(&self, name: &str, wanted: Wanted<'_>) -> Result<(Deployment, Option<Arc<Program>>)> {
        let (version, stamp) = deploy::look_up(&self.api, name, wanted).await?;
        if stamp.stateful {
            return Err(deploy::stateful_elsewhere(name));
        }
        let program = self.program_in(&stamp)?;
        Ok((Deployment::new(name, version, stamp), program))
    }

    pub async fn versions(&self, agent: &str) -> Result<Vec<u32>> {
        self.api.workflow_versions(agent).await
    }

    pub async fn has_been_served(&self, agent: &str) -> Result<bool> {
        Ok(self.api.may_be_served(&shift_task(agent), self.site.config.domain.as_deref()).await)
    }

    pub async fn row(&self, id: &str) -> Result<RunRow> {
        Ok(self.look(id).await?.0.row())
    }

    pub async fn read_whole(&self, id: &str) -> Result<(RunRow, Arc<Program>, Vec<Entry>)> {
        let (book, _) = self.look(id).await?;
        let state = book.state.borrow();
        Ok((book.row_in(&state), Arc::clone(&book.program), state.entries.clone()))
    }

    pub async fn load(&self, id: &str) -> Result<Journal> {
        Ok(self.look(id).await?.0.journal().0)
    }

    /// What on the server holds the run up, if anything does.
    pub async fn hint(&self, journal: &Journal) -> Option<String> {
        let (_, root) = self.look(&journal.row.id).await.ok()?;
        if let Some((reason, _)) = Note::of(&root.open_shift()?.output_data).handed_back {
            return Some(format!("it is handed back: {reason}"));
        }
        Some(format!("no worker has taken its task `{}`", steps::untaken(&self.api, journal).await?))
    }

    /// A run that this opens again is driven here if it is `served`.
    pub async fn deliver(
        self: &Arc<Self>,
        id: &str,
        mail: Option<Mail>,
        served: Option<&Served>,
    ) -> Result<(Journal, Result<(), Refused>)> {
        let (api, (book, _), bell) = (&self.api, self.look(id).await?, served.map(|_| Bell::new()));
        let (is_retry, (before, pages)) = (matches!(mail, Some(Mail::Retry)), book.head());
        let is_last = async || check_is_last(api, &book.row.agent, book.place.as_ref(), "retried").await;
        if is_retry && before.has_ended() {
            is_last().await.map_err(|error| error.of_run(id))?;
        }
        if matches!(mail, Some(Mail::Cancel(_) | Mail::Halt(_))) || before.standing.is_overdue() {
            book.overhear(api).await;
        }
        let hold = |head: &mut page::Head| {
            head.holder = bell.as_ref().map(|bell| bell.holder.clone()).or(head.holder.take())
        };
        let (journal, taken) = book.receive(api, mail, hold).await.map_err(|error| error.of_run(id))?;
        // A message may have come at the same moment.
        if is_retry
            && taken.is_ok()
            && let Err(error) = is_last().await
        {
            let halt = Mail::Halt(End::new(Outcome::Cancelled, "Its conversation has gone on."));
            Box::pin(self.deliver(id, Some(halt), None)).await.map(drop)?;
            return Err(error.of_run(id));
        }
        let holder = book.head().0.holder.or(before.holder);
        if let (Ok(()), Some((served, bell))) = (&taken, served.zip(bell)) {
            self.hold(id.to_owned(), served.clone(), Some(Claim::new(self, &book, bell, FIRST_RENEWAL)));
        }
        if book.head().1 > pages {
            if let Some(holder) = holder.filter(|_| book.state.borrow().claims == 0) {
                bell::ring(api, &book, &holder).await;
            }
            // The mail is stored, and a worker finds a run that this leaves behind.
            if let Err(error) = book.mirror(api, Role::Bystander).await {
                tracing::warn!(execution_id = id, %error, "the run's execution does not show its latest change yet");
            }
        }
        Ok((journal, taken))
    }

    pub fn health(&self) -> Health {
        match self.worker.health() {
            Health::Idle if !self.site.tasks.is_empty() => Health::Serving,
            health => health,
        }
    }

    async fn register(&self, agent: &Agent) -> Result<Version> {
        let deployment = self.deployer.register(agent).await?;
        let program = self.remember(deployment.fingerprint(), || Some(Program::of(agent_spec(agent))));
        Ok(Version { program: program.unwrap_or_default(), deployment })
    }

    fn program_in(&self, stamp: &Stamp) -> Result<Option<Arc<Program>>> {
        let Some(text) = &stamp.program else { return Ok(None) };
        let unreadable =
            || Error::new(ErrorKind::Server, "a later release has deployed the agent; update conductor-ai");
        self.remember(stamp.fingerprint.as_deref().unwrap_or(text), || decode(text))
            .map(Some)
            .ok_or_else(unreadable)
    }

    fn remember(&self, fingerprint: &str, make: impl FnOnce() -> Option<Program>) -> Option<Arc<Program>> {
        self.programs.get(fingerprint).or_else(|| {
            let program = Arc::new(make()?);
            self.programs.put(fingerprint.to_owned(), Arc::clone(&program));
            Some(program)
        })
    }
}
