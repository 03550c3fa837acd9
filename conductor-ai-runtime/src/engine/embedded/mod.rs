//! The embedded engine: it stores journals in SQLite, and has this process do their steps.

mod check;
mod claim;
mod conversations;
mod database;
mod feed;
mod journal;
mod schedules;
mod serve;
mod start;
mod store;
mod support;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::agent_spec;
use conductor_ai::Agent;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

pub(crate) use self::check::check_server;
pub(crate) use self::database::Database;
pub(crate) use self::feed::Feed;
use self::journal::not_found;
pub(crate) use self::store::{Filter, ScheduleRow};
use super::{RunRow, Site, Version};
use crate::cache::Cache;
use crate::machine::{Program, Run};
use crate::{Deployment, Error, ErrorKind, Health, Result, hex};

/// Of programs. An agent that is built for each request may have a version for each.
const MAX_REMEMBERED: usize = 256;
const MAX_FOLDS: usize = 32;

pub(crate) struct Embedded {
    database: Arc<Database>,
    pub site: Arc<Site>,
    /// By the name and the version of each agent.
    programs: Cache<(String, u32), Version, MAX_REMEMBERED>,
    /// By its number, each run that is to be taken over, with what ends that wait.
    awaited: Mutex<HashMap<i64, CancellationToken>>,
    /// By the id of each run. A journal only grows, so whoever takes its fold reads just the entries after that.
    folds: Cache<String, Run, MAX_FOLDS>,
    is_disconnected: AtomicBool,
}

impl Embedded {
    pub fn new(database: Arc<Database>, site: Arc<Site>) -> Arc<Self> {
        let (programs, awaited, folds, is_disconnected) = Default::default();
        Arc::new(Self { database, site, programs, awaited, folds, is_disconnected })
    }

    /// Stores the agent's program. An unchanged agent keeps its version.
    pub async fn register(&self, agent: &Agent) -> Result<Version> {
        let spec = agent_spec(agent);
        support::check_agent(spec, &self.site.config)?;
        for agent in spec.tree() {
            for warning in agent.warnings() {
                tracing::warn!(agent = agent.name, "{warning}");
            }
        }
        let program = Arc::new(Program::of(spec));
        let (stored, fingerprint) = (Arc::clone(&program), hex(Sha256::digest(json!(*program).to_string())));
        let number = self.database.write(move |store| store.register(&stored, &fingerprint)).await?;
        Ok(self.remember(number, program))
    }

    /// Why `agent` cannot run here.
    pub fn refusal(&self, agent: &Agent) -> Option<Error> {
        support::check_agent(agent_spec(agent), &self.site.config).err()
    }

    /// Makes it the version that a start by name runs in our domain.
    pub async fn deploy(&self, agent: &Agent) -> Result<Version> {
        let version = self.register(agent).await?;
        self.make_current(&version, None).await.map(|()| version)
    }

    async fn make_current(&self, version: &Version, build: Option<String>) -> Result<()> {
        let (agent, domain, number) = (version.program.name.clone(), self.site.domain(), version.number());
        self.database.write(move |store| store.make_current(&agent, &domain, number, build.as_deref())).await
    }

    pub async fn prepare(&self, agent: &Agent) -> Result<Version> {
        let version = self.register(agent).await?;
        support::check_process(agent_spec(agent), &self.site.kit, &self.site.config).await.map(|()| version)
    }

    /// The domain's current one, unless a `number` is given.
    pub async fn version(&self, agent: &str, number: Option<u32>) -> Result<Version> {
        let missing = |message| Error::new(ErrorKind::NotFound, message);
        let (name, domain) = (agent.to_owned(), self.site.domain());
        let number = if let Some(number) = number {
            number
        } else {
            let current = self.database.read(move |store| store.current(&name, &domain)).await?;
            current
                .ok_or_else(|| {
                    missing(format!("the database has no agent `{agent}`; deploy or serve it first"))
                })?
                .0
        };
        let key = (agent.to_owned(), number);
        if let Some(known) = self.programs.get(&key) {
            return Ok(known);
        }
        let name = agent.to_owned();
        let program = self.database.read(move |store| store.program(&name, number)).await?.map(Arc::new).ok_or_else(|| {
            missing(format!("the database has no version {number} of the agent `{agent}`; `versions` lists those that it has"))
        })?;
        Ok(self.remember(number, program))
    }

    fn remember(&self, number: u32, program: Arc<Program>) -> Version {
        let version = Version {
            deployment: Deployment::with_journal(&program.name, number, program.runs_plans()),
            program,
        };
        self.programs.put((version.program.name.clone(), number), version.clone());
        version
    }

    /// The runs before the one with the number `below`, newest first.
    pub async fn list(&self, filter: Filter, below: i64, limit: usize) -> Result<Vec<RunRow>> {
        self.database.read(move |store| store.list(&filter, below, limit)).await
    }

    #[cfg(feature = "inspector")]
    pub async fn ids_beginning_with(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        let prefix = prefix.to_owned();
        self.database.read(move |store| store.ids_beginning_with(&prefix, limit)).await
    }

    /// The first entry of the run with this `id`.
    #[cfg(feature = "inspector")]
    pub async fn opening(&self, id: &str) -> Result<Option<crate::journal::Entry>> {
        let id = id.to_owned();
        self.database.read(move |store| store.opening(&id)).await
    }

    /// Highest first.
    pub async fn versions(&self, agent: &str) -> Result<Vec<u32>> {
        let agent = agent.to_owned();
        self.database.read(move |store| store.versions(&agent)).await
    }

    /// Whether any process has begun to serve `agent` in our domain.
    pub async fn has_been_served(&self, agent: &str) -> Result<bool> {
        let (agent, domain) = (agent.to_owned(), self.site.domain());
        let current = self.database.read(move |store| store.current(&agent, &domain)).await?;
        Ok(current.is_some_and(|(_, build)| build.is_some()))
    }

    pub fn health(&self) -> Health {
        match self.site.tasks.len() {
            0 => Health::Idle,
            _ if self.is_disconnected.load(Ordering::Relaxed) => Health::Disconnected,
            _ => Health::Serving,
        }
    }
}
