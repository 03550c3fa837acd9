//! The client that hosts none of the user's code.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::{BoxFuture, Job};
use conductor_ai::Agent;

#[cfg(feature = "embedded")]
use super::embedded::{EmbeddedClient, EmbeddedRun};
use super::follow::Follow;
use super::handle::to_its_end;
use super::hosting::Workers;
use super::input::make_storable;
use super::keys::{Key, may_be_in};
use super::spans::RunTrace;
use super::{RunHandle, RunInput};
use crate::client::{Api, Start};
use crate::deploy::{self, Deployer, Wanted};
#[cfg(feature = "embedded")]
use crate::embedded::{Database, Engine};
use crate::host::Kit;
use crate::{Config, Deployment, Error, ErrorKind, Result, RunResult, ServerCheck, lock};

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
    pub(super) api: Api,
    pub(super) config: Arc<Config>,
    pub(super) deployer: Arc<Deployer>,
    pub(super) workers: Workers,
    /// With one, it has no server.
    #[cfg(feature = "embedded")]
    pub(super) embedded: Option<EmbeddedClient>,
    /// By their names, the agents without local work that it has deployed, each with its version.
    deployed: Arc<Mutex<HashMap<String, (u32, Agent)>>>,
}

impl AgentClient {
    /// Checks the settings. It makes no request.
    pub fn new(config: Config) -> Result<Self> {
        Self::with_kit(config, |_| ())
    }

    pub(super) fn with_kit(config: Config, change: impl FnOnce(&mut Kit)) -> Result<Self> {
        config.check()?;
        let api = Api::new(&config)?;
        let mut kit = Kit::new(api.clone(), &config);
        change(&mut kit);
        let (workers, shared) = (Workers::new(api.clone(), config.clone(), kit), Arc::new(config.clone()));
        Ok(Self {
            #[cfg(feature = "embedded")]
            embedded: config.storage.as_ref().map(|storage| {
                EmbeddedClient(Engine::new(
                    Database::of(storage),
                    Arc::clone(&shared),
                    Arc::clone(&workers.kit),
                ))
            }),
            workers,
            deployed: Arc::default(),
            deployer: Arc::new(Deployer::new(api.clone(), config)),
            api,
            config: shared,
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
        let deployment = self.make_current(agent).await?;
        if !deploy::jobs(agent).iter().any(Job::is_local_work) {
            lock(&self.deployed).insert(agent.name().to_owned(), (deployment.version, agent.clone()));
        }
        Ok(deployment)
    }

    async fn make_current(&self, agent: &Agent) -> Result<Deployment> {
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.embedded {
            return embedded.deploy(agent).await;
        }
        let deployment = self.deployer.deploy(agent, true).await?;
        self.deployer.make_current(std::slice::from_ref(&deployment)).await.map(|()| deployment)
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
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.embedded {
            return super::embedded::check_embedded(&embedded.0, &agents).await;
        }
        deploy::check_server(&self.api, &agents, &self.config.resolvers).await
    }

    /// Deploys and starts an agent that has no local work, such as a local tool or a hook.
    ///
    /// This process calls the agent's hosted models, so the run goes on only while it is up.
    pub async fn start(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunHandle> {
        let jobs = deploy::jobs(agent);
        if let Some(job) = jobs.iter().find(|job| job.is_local_work()) {
            let message = format!(
                "agent `{}` needs a worker for `{}`, and a client hosts none; use `AgentRuntime`, or \
                 `start_deployed` if another process serves the agent",
                agent.name(),
                job.task
            );
            return Err(Error::new(ErrorKind::NotServed, message));
        }
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.embedded {
            return self.started(embedded.start(agent, input.into())).await;
        }
        let (client, agent, mut input) = (self.clone(), agent.clone(), input.into());
        let trace = input.begin_trace(&self.api, &self.config.tracer, agent.name());
        let starting: BoxFuture<_> = Box::pin(async move {
            client.workers.check(&jobs).await?;
            let start = |input| client.calling_models(&jobs, client.launch(&agent, input, None));
            client.start_once(agent.name(), input, trace, start).await
        });
        to_its_end(starting).await
    }

    /// Starts such an agent and waits for its answer. A wait for a person is an error.
    pub async fn run(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunResult> {
        self.start(agent, input).await?.finish(Follow::FromStartToWait).await
    }

    /// Starts an agent that another process serves: the version that was last deployed or served in this domain,
    /// or the highest if none was.
    ///
    /// If it has no local work and this client has deployed it, this process calls its hosted models.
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
        let execution_id = execution_id.as_ref().trim().to_ascii_lowercase();
        RunHandle {
            api: self.api.clone(),
            #[cfg(feature = "embedded")]
            embedded: self.embedded.as_ref().map(|embedded| embedded.handle(&execution_id)),
            execution_id,
            hosting: None,
            tracer: self.config.tracer.clone(),
            trace: None,
        }
    }

    /// The handle of the run that is `starting` on the embedded engine.
    #[cfg(feature = "embedded")]
    pub(super) fn started(
        &self,
        starting: impl Future<Output = Result<EmbeddedRun>> + Send + 'static,
    ) -> BoxFuture<Result<RunHandle>> {
        let client = self.clone();
        Box::pin(to_its_end(async move {
            let run = starting.await?;
            Ok(RunHandle { embedded: Some(run.clone()), ..client.handle(&run.id) })
        }))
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
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.embedded {
            let version = if let Wanted::Version(version) = wanted { Some(version) } else { None };
            let own = lock(&self.deployed).get(name).cloned();
            return self.started(embedded.start_stored(name, version, input, own)).await;
        }
        let (deployment, domain) =
            (deploy::find(&self.api, name, wanted).await?, self.config.domain.as_deref());
        let known =
            lock(&self.deployed).get(name).cloned().filter(|(version, _)| *version == deployment.version);
        let mut jobs = known.map(|(_, agent)| deploy::jobs(&agent)).unwrap_or_default();
        // Only the workers may have the keys.
        if self.workers.check(&jobs).await.is_err() {
            jobs.clear();
        }
        let is_elsewhere = |task: &&String| !jobs.iter().any(|job| job.is_local() && job.task == **task);
        self.warn_unless_served(
            name,
            deployment.external_tasks.iter().filter(is_elsewhere).cloned().collect(),
        )
        .await;
        let trace = input.begin_trace(&self.api, &self.config.tracer, name);
        let start = |input: RunInput| {
            let start = input.to_start(&deployment, domain);
            self.calling_models(&jobs, async { self.send(start?).await })
        };
        self.start_once(name, input, trace, start).await
    }

    /// Serves those of `jobs` that are ours to serve, from before `start` until its run has ended.
    async fn calling_models(
        &self,
        jobs: &[Job],
        start: impl Future<Output = Result<RunHandle>>,
    ) -> Result<RunHandle> {
        if !jobs.iter().any(Job::is_local) {
            return start.await;
        }
        let crew = self.workers.crew(jobs.to_vec(), self.config.domain.clone())?;
        let handle = start.await?;
        Ok(RunHandle { hosting: Some(crew.host(&handle.execution_id)), ..handle })
    }

    pub(super) async fn warn_unless_served(&self, agent: &str, tasks: BTreeSet<String>) {
        for task in tasks {
            if !self.api.may_be_served(&task, self.config.domain.as_deref()).await {
                tracing::warn!(
                    agent,
                    task,
                    "no worker has polled for this task, so the run will wait for one; `serve` the agent, even if it has only a model"
                );
            }
        }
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
