//! What a runtime has on either engine: its limits, its tasks, and the agents that it can serve.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use conductor_ai::__runtime::{AgentSpec, agent_spec};
use conductor_ai::Agent;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::host::{Code, Indexes, Kit, Slots};
use crate::machine::Program;
use crate::{Config, Deployment, Error, ErrorKind, Result, hex, lock, random_id};

/// Closures cannot be compared, so executables are told apart. One that cannot be looked at is like no other.
static EXECUTABLE: LazyLock<String> = LazyLock::new(|| executable_id().unwrap_or_else(|_| random_id()));

/// What the clones of one runtime or client share.
pub(crate) struct Site {
    pub config: Arc<Config>,
    pub kit: Arc<Kit>,
    pub shutdown: CancellationToken,
    pub(super) slots: Arc<Slots>,
    /// Its drivers, and each call of `serve`.
    pub(super) tasks: TaskTracker,
    known: Mutex<Vec<Known>>,
}

/// An agent that has been checked and registered.
struct Known {
    spec: Weak<AgentSpec>,
    version: Version,
    /// Its connections last for as long as some run has them.
    code: Weak<Code>,
    indexes: Indexes,
}

#[derive(Clone)]
pub(crate) struct Version {
    pub deployment: Deployment,
    pub program: Arc<Program>,
}

/// An agent that this process can serve.
#[derive(Clone)]
pub(crate) struct Served {
    pub version: Version,
    pub code: Arc<Code>,
}

/// Copies on other machines must have the same id. An unoptimised program would take seconds to hash itself.
fn executable_id() -> std::io::Result<String> {
    let path = std::env::current_exe()?;
    if cfg!(debug_assertions) {
        let about = path.metadata()?;
        return Ok(format!("{}-{}", about.len(), crate::client::milliseconds(about.modified()?)));
    }
    let (mut file, mut hash) = (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
    while let length @ 1.. = file.fill_buf()?.len() {
        hash.update(file.buffer());
        file.consume(length);
    }
    Ok(hex(&hash.finalize()[..16]))
}

impl Site {
    pub fn new(config: Config, kit: Kit) -> Arc<Self> {
        let (slots, (shutdown, tasks, known)) = (Arc::new(Slots::new(&config)), Default::default());
        Arc::new(Self { config: Arc::new(config), kit: Arc::new(kit), shutdown, slots, tasks, known })
    }

    pub fn domain(&self) -> String {
        self.config.domain.clone().unwrap_or_default()
    }

    pub(super) fn build(&self) -> String {
        self.config.build_id.as_ref().unwrap_or_else(|| &EXECUTABLE).clone()
    }

    pub fn check_is_up(&self) -> Result<()> {
        if self.shutdown.is_cancelled() {
            return Err(Error::new(ErrorKind::NotServed, "this runtime has been shut down; make a new one"));
        }
        Ok(())
    }

    pub(super) fn recall(&self, agent: &Agent) -> Option<Served> {
        recall(&mut lock(&self.known), agent)
    }

    pub(super) fn remember(&self, agent: &Agent, version: Version) -> Served {
        let mut known = lock(&self.known);
        // Another caller may have prepared it meanwhile, and the two must share its connections.
        if let Some(served) = recall(&mut known, agent) {
            return served;
        }
        let code = Arc::new(Code::new(agent.clone(), Indexes::default()));
        known.retain(|known| known.spec.strong_count() > 0);
        known.push(Known {
            spec: Arc::downgrade(agent_spec(agent)),
            version: version.clone(),
            code: Arc::downgrade(&code),
            indexes: code.indexes.clone(),
        });
        Served { version, code }
    }

    /// For an agent that the engine has lost.
    pub fn forget(&self, agent: &Agent) {
        lock(&self.known).retain(|known| known.spec.as_ptr() != Arc::as_ptr(agent_spec(agent)));
    }
}

fn recall(known: &mut [Known], agent: &Agent) -> Option<Served> {
    let known = known.iter_mut().find(|known| known.spec.as_ptr() == Arc::as_ptr(agent_spec(agent)))?;
    let code =
        known.code.upgrade().unwrap_or_else(|| Arc::new(Code::new(agent.clone(), known.indexes.clone())));
    known.code = Arc::downgrade(&code);
    Some(Served { version: known.version.clone(), code })
}

impl Version {
    pub fn number(&self) -> u32 {
        self.deployment.version
    }
}

impl Served {
    /// Why this code must not serve a run of `program`.
    pub fn lack_for(&self, program: &Program) -> Option<String> {
        if std::ptr::eq(program, &raw const *self.version.program) {
            return None;
        }
        let lacking = program.checks().difference(&self.version.program.checks()).next()?.clone();
        Some(format!(
            "the run counts on {lacking}, which the code that would serve it lacks; serve the code that it was started with"
        ))
    }
}
