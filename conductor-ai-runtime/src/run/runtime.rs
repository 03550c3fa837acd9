//! The client that hosts.

use std::fmt;
use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::{Job, agent_spec};
use conductor_ai::Agent;
use tokio_util::sync::CancellationToken;

use super::handle::Follow;
use super::hosting::Hosting;
use super::{AgentClient, RunHandle, RunInput};
use crate::host::{self, Host, Kit};
use crate::worker::{Claim, Worker};
use crate::{Config, Deployment, Error, ErrorKind, Health, Result, RunResult, deploy};

/// Runs agents, and serves their tools, hooks, guardrails and hosted models from this process.
///
/// Clones are cheap, and share their workers and limits. It needs a tokio runtime.
///
/// ```no_run
/// # async fn example(agent: conductor_ai::Agent) -> conductor_ai_runtime::Result<()> {
/// let runtime = conductor_ai_runtime::AgentRuntime::from_env()?;
/// let result = runtime.run(&agent, "Weather in Paris?").await?;
/// println!("{}", result.text());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct AgentRuntime {
    client: AgentClient,
    worker: Arc<Worker<Host>>,
    kit: Arc<Kit>,
    shutdown: CancellationToken,
}

impl AgentRuntime {
    /// Checks the settings. It makes no request.
    pub fn new(config: Config) -> Result<Self> {
        let client = AgentClient::new(config.clone())?;
        let kit = Arc::new(Kit::new(config.values.clone(), client.api.clone()));
        let worker = Arc::new(Worker::new(client.api.clone(), config));
        Ok(Self { client, worker, kit, shutdown: CancellationToken::new() })
    }

    /// With [`Config::from_env`].
    pub fn from_env() -> Result<Self> {
        Self::new(Config::from_env()?)
    }

    /// The client with the same settings and connections.
    pub fn client(&self) -> &AgentClient {
        &self.client
    }

    /// See [`AgentClient::deploy`]. `start`, `run` and `serve` deploy by themselves.
    pub async fn deploy(&self, agent: &Agent) -> Result<Deployment> {
        self.client.deploy(agent).await
    }

    /// See [`AgentClient::handle`].
    pub fn handle(&self, execution_id: impl AsRef<str>) -> RunHandle {
        self.client.handle(execution_id)
    }

    /// Deploys the agent and starts a run, whose tasks this runtime serves until it ends.
    pub async fn start(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunHandle> {
        let (runtime, agent, input) = (self.clone(), agent.clone(), input.into());
        // As a task of its own: a caller that gave up halfway would leave a run without workers.
        let started = tokio::spawn(async move { runtime.start_hosted(&agent, input).await }).await;
        started.unwrap_or_else(|error| {
            Err(Error::new(ErrorKind::NotServed, format!("the start was cut short: {error}")))
        })
    }

    /// Starts a run and waits for its answer.
    ///
    /// If the run comes to wait for a person, that is an error of the kind [`ErrorKind::Waiting`],
    /// and the run stays open. An agent that may wait is better begun with [`start`](Self::start).
    pub async fn run(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunResult> {
        self.start(agent, input).await?.finish(Follow::FromStartToWait).await
    }

    /// Deploys the agents and serves all their runs, until `shutdown` completes.
    ///
    /// Then the tasks that are running get the [grace period](Config::shutdown_grace) to finish,
    /// and the rest are handed back to the server.
    ///
    /// ```no_run
    /// # async fn example(agent: conductor_ai::Agent) -> conductor_ai_runtime::Result<()> {
    /// conductor_ai_runtime::AgentRuntime::from_env()?.serve([&agent], tokio::signal::ctrl_c()).await
    /// # }
    /// ```
    pub async fn serve<'a>(
        &self,
        agents: impl IntoIterator<Item = &'a Agent>,
        shutdown: impl Future,
    ) -> Result<()> {
        let agents: Vec<Agent> = agents.into_iter().cloned().collect();
        if let Some(agent) = agents.iter().find(|agent| agent_spec(agent).is_stateful()) {
            return Err(deploy::stateful_elsewhere(agent.name()));
        }
        let jobs: Vec<Job> = agents.iter().flat_map(deploy::jobs).collect();
        check(&jobs)?;
        let mut claim = None;
        let serving = async {
            for agent in &agents {
                self.deploy(agent).await?;
            }
            claim.insert(self.claim(&jobs, self.client.config.domain.as_deref())?).announce();
            self.shutdown.cancelled().await;
            Ok(())
        };
        let result = tokio::select! {
            result = serving => result,
            _ = shutdown => Ok(()),
        };
        if let Some(claim) = claim {
            claim.drain().await;
        }
        result
    }

    /// Stops serving for good, and drains as [`serve`](Self::serve) does.
    ///
    /// Runs that have not ended stay on the server, for another worker to finish.
    pub async fn shutdown(&self) {
        self.shutdown.cancel();
        self.worker.shutdown().await;
    }

    /// Whether it is getting tasks from the server.
    pub fn health(&self) -> Health {
        self.worker.health()
    }

    async fn start_hosted(&self, agent: &Agent, mut input: RunInput) -> Result<RunHandle> {
        let (jobs, mut domain) = (deploy::jobs(agent), self.client.config.domain.clone());
        check(&jobs)?;
        if agent_spec(agent).is_stateful() {
            if let Some((job, _)) = jobs.iter().find(|job| !job.is_local()).zip(domain) {
                let message = format!(
                    "a stateful run cannot send the external task `{}` to a domain; unset `Config::domain`",
                    job.task
                );
                return Err(Error::new(ErrorKind::NotServed, message));
            }
            domain = Some(input.own_domain(agent.name()));
        }
        let claim = self.claim(&jobs, domain.as_deref())?;
        let mut handle = self.client.launch(agent, &input, domain).await?;
        self.worker.expect_work();
        handle.hosting = Some(Arc::new(Hosting {
            api: handle.api.clone(),
            execution_id: handle.execution_id.clone(),
            claim: Mutex::new(jobs.iter().any(Job::is_local).then_some(claim)),
            shutdown: self.shutdown.clone(),
            executor: tokio::runtime::Handle::current(),
        }));
        // No other run will have a use for this one's queues.
        if let Some(hosting) = handle.hosting.as_ref().filter(|_| agent_spec(agent).is_stateful()) {
            Arc::clone(hosting).release_at_end();
        }
        Ok(handle)
    }

    fn claim(&self, jobs: &[Job], domain: Option<&str>) -> Result<Claim<Host>> {
        if self.shutdown.is_cancelled() {
            return Err(Error::new(ErrorKind::NotServed, "this runtime has been shut down; make a new one"));
        }
        let host = |job: &Job| (job.task.clone(), Host::new(job.duty.clone(), Arc::clone(&self.kit)));
        self.worker.claim(domain, jobs.iter().filter(|job| job.is_local()).map(host).collect()).map_err(|task| {
            let message = format!(
                "this runtime already serves `{task}` with other code, options or another instance, and a name \
                 is one queue; rename one, or build the agent once and share it"
            );
            Error::new(ErrorKind::NotServed, message)
        })
    }
}

/// Fails if this process lacks a key or a feature that one of `jobs` needs.
fn check(jobs: &[Job]) -> Result<()> {
    jobs.iter().try_for_each(|job| host::check(&job.duty)).map_err(Error::invalid)
}

impl fmt::Debug for AgentRuntime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AgentRuntime").field("config", &self.client.config).finish_non_exhaustive()
    }
}
