//! The client that hosts none of the user's code.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::{Job, agent_spec};
use conductor_ai::Agent;

use super::follow::Follow;
use super::starting::{self, Beginning};
use super::{Conversation, RunHandle, RunInput, earlier};
use crate::client::Api;
use crate::engine::conductor::Conductor;
#[cfg(feature = "embedded")]
use crate::engine::embedded::{self, Database, Embedded};
use crate::engine::{Engine, Site, Version};
use crate::host::Kit;
use crate::{Config, Deployment, Error, ErrorKind, Result, RunResult, ServerCheck, deploy, lock};

const MAX_VERSIONS_KEPT: usize = 32;

/// Deploys agents, and starts and steers runs, without serving their tools, hooks or guardrails.
///
/// It suits a web handler beside separate workers. Clones are cheap and share their connections.
///
/// ```no_run
/// # async fn example() -> conductor_ai_runtime::Result<()> {
/// let client = conductor_ai_runtime::AgentClient::from_env()?;
/// let handle = client.start_deployed("support", "Where is my order?").await?;
/// println!("{}", handle.execution_id());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct AgentClient {
    pub(super) engine: Engine,
    /// By their names and versions, the agents without local work that it has deployed.
    deployed: Arc<Mutex<HashMap<String, BTreeMap<u32, Agent>>>>,
}

impl AgentClient {
    /// Checks the settings. It makes no request.
    pub fn new(config: Config) -> Result<Self> {
        Self::with_kit(config, |_| ())
    }

    pub(super) fn with_kit(config: Config, change: impl FnOnce(&mut Kit)) -> Result<Self> {
        config.check()?;
        let api = Api::new(&config)?;
        let mut kit = Kit::new(&api, &config);
        change(&mut kit);
        let (site, deployed) = (Site::new(config, kit), Arc::default());
        #[cfg(feature = "embedded")]
        if let Some(database) = site.config.storage.as_ref().map(Database::of) {
            return Ok(Self { engine: Engine::Embedded(Embedded::new(database, site)), deployed });
        }
        Ok(Self { engine: Engine::Conductor(Conductor::new(api, site, earlier::read_usage)), deployed })
    }

    /// With [`Config::from_env`].
    pub fn from_env() -> Result<Self> {
        Self::new(Config::from_env()?)
    }

    /// Registers the agent, and makes it the version that
    /// [`start_deployed`](Self::start_deployed) starts in this domain.
    ///
    /// An unchanged agent keeps its version, so deploying the old code is a rollback. A changed one gets a new
    /// version, and runs in flight go on with the old.
    pub async fn deploy(&self, agent: &Agent) -> Result<Deployment> {
        Ok(self.make_current(agent).await?.deployment)
    }

    pub(super) async fn make_current(&self, agent: &Agent) -> Result<Version> {
        let version = self.engine.deploy(agent).await?;
        if !agent_spec(agent).jobs().iter().any(Job::is_local_work) {
            let mut deployed = lock(&self.deployed);
            let versions = deployed.entry(agent.name().to_owned()).or_default();
            if versions.len() >= MAX_VERSIONS_KEPT {
                versions.pop_first();
            }
            versions.insert(version.number(), agent.clone());
        }
        Ok(version)
    }

    /// Checks the server's version and settings, or the embedded engine's file, and the secrets that these agents declare.
    ///
    /// On a server it runs a few workflows named `conductor_ai_probe`. The error is for a server that cannot be asked.
    ///
    /// ```no_run
    /// # async fn example(client: conductor_ai_runtime::AgentClient, agent: conductor_ai::Agent) -> conductor_ai_runtime::Result<()> {
    /// let check = client.check_server([&agent]).await?;
    /// assert!(check.is_ready(), "{check}");
    /// # Ok(()) }
    /// ```
    pub async fn check_server<'a>(&self, agents: impl IntoIterator<Item = &'a Agent>) -> Result<ServerCheck> {
        let agents: Vec<Agent> = agents.into_iter().cloned().collect();
        match &self.engine {
            Engine::Conductor(own) => {
                deploy::check_server(&own.api, &agents, &own.site.config.resolvers).await
            }
            #[cfg(feature = "embedded")]
            Engine::Embedded(own) => embedded::check_server(own, &agents).await,
        }
    }

    /// Deploys and starts an agent that has no local work, such as a local tool or a hook.
    ///
    /// This process runs its loop and calls its hosted models, so the run goes on only while it is up.
    pub async fn start(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunHandle> {
        let jobs = agent_spec(agent).jobs();
        if let Some(job) = jobs.iter().find(|job| job.is_local_work()) {
            let message = format!(
                "agent `{}` needs a worker for `{}`, and a client hosts none; use `AgentRuntime`, or \
                 `start_deployed` if another process serves the agent",
                agent.name(),
                job.task
            );
            return Err(Error::new(ErrorKind::NotServed, message));
        }
        starting::start(&self.engine, agent, Beginning::Input(input.into())).await
    }

    /// Starts such an agent and waits for its answer. A wait for a person is an error.
    pub async fn run(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunResult> {
        self.start(agent, input).await?.finish(Follow::ToWait).await
    }

    /// Starts an agent that another process serves: the version that was last deployed or served in this domain,
    /// or the highest if none was.
    ///
    /// If it has no local work and this client has deployed it, this process runs its loop.
    pub async fn start_deployed(&self, name: &str, input: impl Into<RunInput>) -> Result<RunHandle> {
        self.start_stored(name.trim(), None, input.into()).await
    }

    /// The same for one of its [`versions`](Self::versions), whichever was deployed last.
    pub async fn start_version(
        &self,
        name: &str,
        version: u32,
        input: impl Into<RunInput>,
    ) -> Result<RunHandle> {
        self.start_stored(name.trim(), Some(version), input.into()).await
    }

    /// The handle of a run that any process has started.
    pub fn handle(&self, execution_id: impl AsRef<str>) -> RunHandle {
        RunHandle::new(&self.engine, execution_id.as_ref().trim().to_ascii_lowercase())
    }

    /// The conversation with this id of the agent with this name, in this client's domain. One that nobody has begun is empty.
    pub fn conversation(&self, agent: &str, id: &str) -> Conversation {
        Conversation::new(&self.engine, agent, id)
    }

    async fn start_stored(&self, name: &str, version: Option<u32>, input: RunInput) -> Result<RunHandle> {
        let own = lock(&self.deployed).get(name).cloned().unwrap_or_default();
        starting::start_stored(&self.engine, name, version, input, own).await
    }
}

impl fmt::Debug for AgentClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("AgentClient")
            .field("config", &self.engine.site().config)
            .finish_non_exhaustive()
    }
}
