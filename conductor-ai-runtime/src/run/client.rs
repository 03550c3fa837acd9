//! The client that hosts nothing.

use std::fmt;
use std::sync::Arc;

use conductor_ai::Agent;

use super::handle::Follow;
use super::{RunHandle, RunInput};
use crate::client::Api;
use crate::deploy::{self, Deployer};
use crate::{Config, Deployment, Error, ErrorKind, Result, RunResult};

/// Deploys agents, and starts and steers runs, without serving any of their tasks.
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
    pub(super) api: Api,
    pub(super) config: Arc<Config>,
    deployer: Arc<Deployer>,
}

impl AgentClient {
    /// Checks the settings. It makes no request.
    pub fn new(config: Config) -> Result<Self> {
        config.check()?;
        let api = Api::new(&config)?;
        Ok(Self {
            deployer: Arc::new(Deployer::new(api.clone(), config.clone())),
            api,
            config: Arc::new(config),
        })
    }

    /// With [`Config::from_env`].
    pub fn from_env() -> Result<Self> {
        Self::new(Config::from_env()?)
    }

    /// Registers the agent's workflow and task definitions.
    ///
    /// An unchanged agent keeps its version. A changed one gets a new one, and runs in flight go on
    /// with the old.
    pub async fn deploy(&self, agent: &Agent) -> Result<Deployment> {
        self.deployer.deploy(agent, true).await
    }

    /// Deploys and starts an agent that has no local tools, hooks, function guardrails or hosted models.
    pub async fn start(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunHandle> {
        let jobs = deploy::jobs(agent);
        if let Some(job) = jobs.iter().find(|job| job.is_local()) {
            let message = format!(
                "agent `{}` needs a worker for `{}`, and a client hosts none; use `AgentRuntime`, or \
                 `start_deployed` if another process serves the agent",
                agent.name(),
                job.task
            );
            return Err(Error::new(ErrorKind::NotServed, message));
        }
        self.launch(agent, &input.into(), self.config.domain.clone()).await
    }

    /// Starts such an agent and waits for its answer. A wait for a person is an error.
    pub async fn run(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunResult> {
        self.start(agent, input).await?.finish(Follow::FromStartToWait).await
    }

    /// Starts the highest version of an agent that another process has deployed, and serves.
    pub async fn start_deployed(&self, name: &str, input: impl Into<RunInput>) -> Result<RunHandle> {
        let input = input.into();
        let deployment = deploy::find(&self.api, name.trim()).await?;
        let start = input.to_start(&deployment, self.config.domain.clone())?;
        for task in &deployment.external_tasks {
            if !self.api.may_be_served(task, self.config.domain.as_deref()).await {
                tracing::warn!(
                    agent = name,
                    task,
                    "no worker has polled for this task, so the run will wait for one"
                );
            }
        }
        Ok(self.handle(self.api.start(&start).await?))
    }

    /// The handle of a run that any process has started.
    pub fn handle(&self, execution_id: impl AsRef<str>) -> RunHandle {
        RunHandle {
            api: self.api.clone(),
            execution_id: execution_id.as_ref().trim().to_ascii_lowercase(),
            hosting: None,
        }
    }

    /// Starts this process's own version of `agent`, whose worker tasks go to `domain`.
    pub(super) async fn launch(
        &self,
        agent: &Agent,
        input: &RunInput,
        domain: Option<String>,
    ) -> Result<RunHandle> {
        let deployment = self.deployer.deploy(agent, false).await?;
        let start = input.to_start(&deployment, domain.clone())?;
        for task in &deployment.external_tasks {
            if !self.api.may_be_served(task, self.config.domain.as_deref()).await {
                let place = self
                    .config
                    .domain
                    .as_ref()
                    .map(|domain| format!(" in the domain `{domain}`"))
                    .unwrap_or_default();
                let message = format!(
                    "no worker has ever polled for the external task `{task}`{place}; start that worker first"
                );
                return Err(Error::new(ErrorKind::NotServed, message));
            }
        }
        let id = match self.api.start(&start).await {
            // The server has lost what we deployed.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.api.start(&input.to_start(&self.deploy(agent).await?, domain)?).await
            }
            started => started,
        };
        Ok(self.handle(id?))
    }
}

impl fmt::Debug for AgentClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AgentClient").field("config", &self.config).finish_non_exhaustive()
    }
}
