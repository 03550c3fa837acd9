//! The client that hosts nothing.

use std::fmt;
use std::sync::Arc;

use conductor_ai::Agent;

use super::handle::Follow;
use super::input::make_storable;
use super::keys::{Key, may_be_in};
use super::spans::RunTrace;
use super::{RunHandle, RunInput};
use crate::client::{Api, Start};
use crate::deploy::{self, Deployer, Wanted};
use crate::{Config, Deployment, Error, ErrorKind, Result, RunResult, ServerCheck};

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
    pub(super) deployer: Arc<Deployer>,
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

    /// Registers the agent's workflow and task definitions, and makes it the version that
    /// [`start_deployed`](Self::start_deployed) starts in this domain.
    ///
    /// An unchanged agent keeps its version, so deploying the old code is a rollback. A changed one gets a new
    /// version, and runs in flight go on with the old.
    pub async fn deploy(&self, agent: &Agent) -> Result<Deployment> {
        let deployment = self.deployer.deploy(agent, true).await?;
        self.deployer.make_current(std::slice::from_ref(&deployment)).await?;
        Ok(deployment)
    }

    /// Checks the server's version and settings, and the secrets that these agents declare.
    ///
    /// It runs a few workflows named `conductor_ai_probe`, and takes about 5 s. The error is for a server that cannot be asked.
    ///
    /// ```no_run
    /// # async fn example(client: conductor_ai_runtime::AgentClient, agent: conductor_ai::Agent) -> conductor_ai_runtime::Result<()> {
    /// let check = client.check_server([&agent]).await?;
    /// assert!(check.is_ready(), "{check}");
    /// # Ok(()) }
    /// ```
    pub async fn check_server<'a>(&self, agents: impl IntoIterator<Item = &'a Agent>) -> Result<ServerCheck> {
        let agents: Vec<Agent> = agents.into_iter().cloned().collect();
        deploy::check_server(&self.api, &agents, &self.config.resolvers).await
    }

    /// Deploys and starts an agent that has no local work, such as a local tool, a hook or a hosted model.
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
        let mut input = input.into();
        let trace = input.begin_trace(&self.api, &self.config.tracer, agent.name());
        self.start_once(agent.name(), input, trace, |input| self.launch(agent, input, None)).await
    }

    /// Starts such an agent and waits for its answer. A wait for a person is an error.
    pub async fn run(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunResult> {
        self.start(agent, input).await?.finish(Follow::FromStartToWait).await
    }

    /// Starts an agent that another process serves: the version that was last deployed or served in this domain,
    /// or the highest if none was.
    pub async fn start_deployed(&self, name: &str, input: impl Into<RunInput>) -> Result<RunHandle> {
        self.start_found(name.trim(), Wanted::Current(self.config.domain.as_deref()), input.into()).await
    }

    /// The same for one of its [`versions`](Self::versions), whichever was deployed last.
    pub async fn start_version(
        &self,
        name: &str,
        version: u32,
        input: impl Into<RunInput>,
    ) -> Result<RunHandle> {
        self.start_found(name.trim(), Wanted::Version(version), input.into()).await
    }

    /// The handle of a run that any process has started.
    pub fn handle(&self, execution_id: impl AsRef<str>) -> RunHandle {
        RunHandle {
            api: self.api.clone(),
            execution_id: execution_id.as_ref().trim().to_ascii_lowercase(),
            hosting: None,
            tracer: self.config.tracer.clone(),
            trace: None,
        }
    }

    /// Has `start` make the run, with an idempotency key that no other domain's run has.
    pub(super) async fn start_once<Fut: Future<Output = Result<RunHandle>>>(
        &self,
        agent: &str,
        input: RunInput,
        trace: Option<RunTrace>,
        start: impl Fn(RunInput) -> Fut,
    ) -> Result<RunHandle> {
        let starting = async {
            if let Some(id) = &input.conversation {
                return self.conversation(agent, id).go_on(input.clone(), &start).await;
            }
            let Some(given) = input.idempotency_key.clone().filter(|key| !key.is_empty()) else {
                return start(input).await;
            };
            let key = Key { agent, domain: self.config.domain.as_deref(), given: &given };
            if key.is_free(&self.api).await? {
                let handle = start(input.clone()).await?;
                if may_be_in(&self.api.workflow_record(&handle.execution_id).await?, key.domain) {
                    return Ok(handle);
                }
                handle.hosting.iter().for_each(|hosting| hosting.release());
            }
            start(input.idempotency_key(key.scoped())).await
        };
        let started = Box::pin(starting).await;
        let trace = trace.and_then(|trace| trace.of_run(started.as_ref().map(RunHandle::execution_id)));
        Ok(RunHandle { trace, ..started? })
    }

    /// Starts this process's own version of `agent`. A stateful run has an `own_domain` for its tasks.
    pub(super) async fn launch(
        &self,
        agent: &Agent,
        input: RunInput,
        own_domain: Option<String>,
    ) -> Result<RunHandle> {
        let to_start = |deployment: &Deployment| {
            let start = input.to_start(deployment, self.config.domain.as_deref())?;
            Ok::<_, Error>(Start { run_id: own_domain.clone().or(start.run_id), ..start })
        };
        let deployment = self.deployer.deploy(agent, false).await?;
        let start = to_start(&deployment)?;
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
        match self.send(start).await {
            // The server has lost what we deployed.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.send(to_start(&self.deployer.deploy(agent, true).await?)?).await
            }
            started => started,
        }
    }

    async fn start_found(&self, name: &str, wanted: Wanted<'_>, mut input: RunInput) -> Result<RunHandle> {
        let (deployment, domain) =
            (deploy::find(&self.api, name, wanted).await?, self.config.domain.as_deref());
        for task in &deployment.external_tasks {
            if !self.api.may_be_served(task, domain).await {
                tracing::warn!(
                    agent = name,
                    task,
                    "no worker has polled for this task, so the run will wait for one"
                );
            }
        }
        let trace = input.begin_trace(&self.api, &self.config.tracer, name);
        let start = |input: RunInput| {
            let start = input.to_start(&deployment, domain);
            async { self.send(start?).await }
        };
        self.start_once(name, input, trace, start).await
    }

    async fn send(&self, mut start: Start) -> Result<RunHandle> {
        make_storable(&self.api, &mut start.context).await;
        Ok(self.handle(self.api.start(&start).await?))
    }
}

impl fmt::Debug for AgentClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AgentClient").field("config", &self.config).finish_non_exhaustive()
    }
}
