//! The embedded engine: it stores journals in SQLite, and has this process do their steps.
//!
//! Any process may add to a journal, if what it adds follows from all that is there. That is how mail is taken once. Only
//! the one [driver] that has claimed a run does its steps.

mod database;
mod driver;
mod journal;
mod schedules;
mod serve;
mod start;
mod store;
mod support;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use conductor_ai::__runtime::{AgentSpec, agent_spec};
use conductor_ai::Agent;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::database::{Database, Watch};
pub(crate) use self::journal::{Journal, not_found};
pub(crate) use self::start::{Draft, Started};
pub(crate) use self::store::{Filter, Posted, RunRow, ScheduleRow};
use crate::host::{Code, Kit, Slots};
use crate::machine::Program;
use crate::{Config, Error, ErrorKind, Health, Result, hex, lock, random_id};

/// Closures cannot be compared, so executables are told apart. One that cannot be looked at is like no other.
static EXECUTABLE: LazyLock<String> = LazyLock::new(|| {
    let about = std::env::current_exe().and_then(std::fs::metadata);
    let stamp = about
        .and_then(|about| Ok(format!("{}-{}", about.len(), crate::client::milliseconds(about.modified()?))));
    stamp.unwrap_or_else(|_| random_id())
});

/// Of programs. An agent that is built for each request may have a version for each.
const MAX_REMEMBERED: usize = 256;

/// What the clones of one runtime or client share.
pub(crate) struct Engine {
    pub database: Arc<Database>,
    pub config: Arc<Config>,
    kit: Arc<Kit>,
    slots: Arc<Slots>,
    /// By the name and the version of each agent.
    programs: Mutex<HashMap<(String, u32), Arc<Program>>>,
    known: Mutex<Vec<Known>>,
    /// By its number, each run that is to be taken over, with what ends that wait.
    awaited: Mutex<HashMap<i64, CancellationToken>>,
    shutdown: CancellationToken,
    /// Its drivers, and each call of `serve`.
    tasks: TaskTracker,
    is_disconnected: AtomicBool,
}

/// An agent that has been checked and registered.
struct Known {
    spec: Weak<AgentSpec>,
    version: Version,
    /// Its connections last for as long as some run has them.
    code: Weak<Code>,
}

#[derive(Clone)]
pub(crate) struct Version {
    pub number: u32,
    pub program: Arc<Program>,
}

/// An agent that this process can serve.
#[derive(Clone)]
pub(crate) struct Served {
    pub version: Version,
    pub code: Arc<Code>,
}

impl Engine {
    pub fn new(database: Arc<Database>, config: Arc<Config>, kit: Arc<Kit>) -> Arc<Self> {
        let (programs, known, awaited, shutdown, tasks, is_disconnected) = Default::default();
        let slots = Arc::new(Slots::new(&config));
        Arc::new(Self {
            database,
            config,
            kit,
            slots,
            programs,
            known,
            awaited,
            shutdown,
            tasks,
            is_disconnected,
        })
    }

    pub fn domain(&self) -> String {
        self.config.domain.clone().unwrap_or_default()
    }

    fn build(&self) -> String {
        self.config.build_id.as_ref().unwrap_or(&EXECUTABLE).clone()
    }

    /// Stores the agent's program. An unchanged agent keeps its version.
    pub async fn register(&self, agent: &Agent) -> Result<Version> {
        let spec = agent_spec(agent);
        support::check_agent(spec, &self.config)?;
        for agent in spec.tree() {
            for warning in agent.warnings() {
                tracing::warn!(agent = agent.name, "{warning}");
            }
        }
        let program = Arc::new(Program::of(spec));
        let (stored, fingerprint) = (Arc::clone(&program), hex(&Sha256::digest(json!(*program).to_string())));
        let number = self.database.write(move |store| store.register(&stored, &fingerprint)).await?;
        Ok(self.remember(number, program))
    }

    /// Why `agent` cannot run here.
    pub fn refusal(&self, agent: &Agent) -> Option<Error> {
        support::check_agent(agent_spec(agent), &self.config).err()
    }

    /// Makes it the version that a start by name runs in our domain.
    pub async fn deploy(&self, agent: &Agent) -> Result<Version> {
        let version = self.register(agent).await?;
        self.make_current(&version, None).await.map(|()| version)
    }

    async fn make_current(&self, version: &Version, build: Option<String>) -> Result<()> {
        let (agent, domain, number) = (version.program.name.clone(), self.domain(), version.number);
        self.database.write(move |store| store.make_current(&agent, &domain, number, build.as_deref())).await
    }

    /// Fails if this process lacks a key or a feature that `agent` needs.
    pub async fn prepare(&self, agent: &Agent) -> Result<Served> {
        if self.shutdown.is_cancelled() {
            return Err(Error::new(ErrorKind::NotServed, "this runtime has been shut down; make a new one"));
        }
        if let Some(served) = recall(&mut lock(&self.known), agent) {
            return Ok(served);
        }
        let version = self.register(agent).await?;
        support::check_process(agent_spec(agent), &self.kit, &self.config).await?;
        let mut known = lock(&self.known);
        // Another caller may have prepared it meanwhile, and the two must share its connections.
        if let Some(served) = recall(&mut known, agent) {
            return Ok(served);
        }
        let code = Arc::new(Code::new(agent.clone()));
        known.retain(|known| known.spec.strong_count() > 0);
        known.push(Known {
            spec: Arc::downgrade(agent_spec(agent)),
            version: version.clone(),
            code: Arc::downgrade(&code),
        });
        Ok(Served { version, code })
    }

    /// The domain's current one, unless a `number` is given.
    pub async fn version(&self, agent: &str, number: Option<u32>) -> Result<Version> {
        let missing = |message| Error::new(ErrorKind::NotFound, message);
        let (name, domain) = (agent.to_owned(), self.domain());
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
        if let Some(program) = lock(&self.programs).get(&key) {
            return Ok(Version { number, program: Arc::clone(program) });
        }
        let name = agent.to_owned();
        let program = self.database.read(move |store| store.program(&name, number)).await?.map(Arc::new).ok_or_else(|| {
            missing(format!("the database has no version {number} of the agent `{agent}`; `versions` lists those that it has"))
        })?;
        Ok(self.remember(number, program))
    }

    fn remember(&self, number: u32, program: Arc<Program>) -> Version {
        let mut programs = lock(&self.programs);
        if programs.len() >= MAX_REMEMBERED {
            programs.clear();
        }
        programs.insert((program.name.clone(), number), Arc::clone(&program));
        Version { number, program }
    }

    /// Whether any process has begun to serve `agent` in our domain.
    pub async fn has_been_served(&self, agent: &str) -> Result<bool> {
        let (agent, domain) = (agent.to_owned(), self.domain());
        let current = self.database.read(move |store| store.current(&agent, &domain)).await?;
        Ok(current.is_some_and(|(_, build)| build.is_some()))
    }

    pub async fn shutdown(&self) {
        self.shutdown.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub fn health(&self) -> Health {
        match self.tasks.len() {
            0 => Health::Idle,
            _ if self.is_disconnected.load(Ordering::Relaxed) => Health::Disconnected,
            _ => Health::Serving,
        }
    }
}

fn recall(known: &mut [Known], agent: &Agent) -> Option<Served> {
    let known = known.iter_mut().find(|known| known.spec.as_ptr() == Arc::as_ptr(agent_spec(agent)))?;
    let code = known.code.upgrade().unwrap_or_else(|| Arc::new(Code::new(agent.clone())));
    known.code = Arc::downgrade(&code);
    Some(Served { version: known.version.clone(), code })
}
