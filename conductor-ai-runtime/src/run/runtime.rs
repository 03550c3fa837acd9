//! The client that hosts.

use std::fmt;

use conductor_ai::__runtime::{BoxFuture, Job, agent_spec};
use conductor_ai::Agent;

use super::follow::Follow;
use super::handle::to_its_end;
use super::hosting::Crew;
use super::keys::{is_own_domain, own_domain, queue_domain};
use super::spans::RunTrace;
use super::{AgentClient, RunHandle, RunInput};
use crate::host::Kit;
use crate::protocol::stamp::Stamp;
use crate::{Config, Deployment, Error, ErrorKind, Health, Result, RunResult, deploy, random_id};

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
}

impl AgentRuntime {
    /// Checks the settings. It makes no request.
    pub fn new(config: Config) -> Result<Self> {
        Self::with_kit(config, |_| ())
    }

    pub(crate) fn with_kit(config: Config, change: impl FnOnce(&mut Kit)) -> Result<Self> {
        Ok(Self { client: AgentClient::with_kit(config, change)? })
    }

    /// With [`Config::from_env`].
    pub fn from_env() -> Result<Self> {
        Self::new(Config::from_env()?)
    }

    /// The client with the same settings and connections.
    pub fn client(&self) -> &AgentClient {
        &self.client
    }

    /// See [`AgentClient::deploy`]. `serve` does this by itself. `start` and `run` register the agent, and leave
    /// the version that others start as it is.
    pub async fn deploy(&self, agent: &Agent) -> Result<Deployment> {
        self.client.deploy(agent).await
    }

    /// See [`AgentClient::handle`].
    pub fn handle(&self, execution_id: impl AsRef<str>) -> RunHandle {
        self.client.handle(execution_id)
    }

    /// Deploys the agent and starts a run, whose tasks this runtime serves until it ends.
    pub async fn start(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunHandle> {
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.client.embedded {
            return self.client.started(embedded.start(agent, input.into())).await;
        }
        to_its_end(self.starting(agent, input.into())).await
    }

    /// Boxed, since an `async fn` is compiled again in each crate that awaits it, with all that it awaits.
    fn starting(&self, agent: &Agent, mut input: RunInput) -> BoxFuture<Result<RunHandle>> {
        let (runtime, agent) = (self.clone(), agent.clone());
        let trace = input.begin_trace(&self.client.api, &self.client.config.tracer, agent.name());
        Box::pin(async move {
            let start = |input| runtime.start_hosted(&agent, input);
            runtime.client.start_once(agent.name(), input, trace, start).await
        })
    }

    /// Serves and follows a run that another process began, as [`start`](Self::start) does one of its own.
    ///
    /// `agent` may have changed since. If the run has failed, [`retry`](RunHandle::retry) on this handle serves it again.
    pub async fn attach(&self, agent: &Agent, execution_id: impl AsRef<str>) -> Result<RunHandle> {
        let handle = self.handle(execution_id);
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.client.embedded {
            return Ok(RunHandle {
                embedded: Some(Box::pin(embedded.attach(agent, &handle.execution_id)).await?),
                ..handle
            });
        }
        let (id, jobs) = (handle.id()?, deploy::served_jobs(agent));
        self.client.workers.check(&jobs).await?;
        let record = self.client.api.workflow_record(id).await.map_err(|error| error.of_run(id))?;
        let (name, domain) = (record["workflowName"].as_str().unwrap_or_default(), queue_domain(&record));
        let has_queues = domain.is_some() || !Stamp::of(&record["workflowDefinition"]).tasks.is_empty();
        if name != agent.name() {
            return Err(Error::invalid(format!(
                "run {id} is of `{name}`, and not of `{}`; attach that agent",
                agent.name()
            ))
            .of_run(id));
        }
        // Its queues are those of all runs in its domain, which this runtime must not take.
        if has_queues && domain != self.client.config.domain.as_deref() && !domain.is_some_and(is_own_domain)
        {
            let place =
                domain.map_or_else(|| "no domain".to_owned(), |domain| format!("the domain `{domain}`"));
            return Err(Error::invalid(format!(
                "run {id} has {place}; attach it with a runtime whose `Config::domain` is the same"
            ))
            .of_run(id));
        }
        self.client.deployer.deploy(agent, false).await?;
        let crew = self
            .client
            .workers
            .crew(jobs, domain.map(str::to_owned).or(self.client.config.domain.clone()))?;
        let is_open = record["status"] == "RUNNING" || record["status"] == "PAUSED";
        let trace = is_open.then(|| RunTrace::resume(&handle.api, &handle.tracer, &record)).flatten();
        Ok(RunHandle {
            hosting: Some(crew.host(id)),
            trace: trace.and_then(|trace| trace.of_run(Ok(id))),
            ..handle.clone()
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
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.client.embedded {
            return Box::pin(embedded.0.serve(&agents, shutdown)).await;
        }
        let jobs: Vec<Job> = agents.iter().flat_map(deploy::served_jobs).collect();
        let mut claim = None;
        let serving = async {
            self.client.workers.check(&jobs).await?;
            let mut deployments = Vec::new();
            for agent in &agents {
                deployments.push(self.client.deployer.deploy(agent, true).await?);
            }
            // It is current by the time that `health` says that it is served.
            self.client.deployer.make_current(&deployments).await?;
            claim.insert(self.client.workers.claim(&jobs, self.client.config.domain.as_deref())?).announce();
            self.client.workers.shutdown.cancelled().await;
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

    /// Finds what would keep every start of `agent` from working.
    #[cfg(feature = "evals")]
    pub(crate) async fn prepare(&self, agent: &Agent) -> Result<()> {
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.client.embedded {
            return embedded.0.prepare(agent).await.map(drop);
        }
        self.client.workers.check(&deploy::jobs(agent)).await?;
        self.client.deployer.deploy(agent, false).await.map(drop)
    }

    /// Stops serving for good, and drains as [`serve`](Self::serve) does.
    ///
    /// Runs that have not ended stay on the server, for another worker to finish.
    pub async fn shutdown(&self) {
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.client.embedded {
            return embedded.0.shutdown().await;
        }
        self.client.workers.shutdown.cancel();
        self.client.workers.worker.shutdown().await;
    }

    /// Whether it is getting tasks from the server.
    pub fn health(&self) -> Health {
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.client.embedded {
            return embedded.0.health();
        }
        self.client.workers.worker.health()
    }

    async fn start_hosted(&self, agent: &Agent, mut input: RunInput) -> Result<RunHandle> {
        let key = input.idempotency_key.get_or_insert_with(random_id);
        let (crew, own_domain) = self.crew_for(agent, input.own_key.as_ref().unwrap_or(key)).await?;
        let handle = self.client.launch(agent, input, own_domain).await?;
        Ok(RunHandle { hosting: Some(crew.host(&handle.execution_id)), ..handle })
    }

    /// The workers of a new run, and its own domain if it is stateful.
    pub(super) async fn crew_for(&self, agent: &Agent, key: &str) -> Result<(Crew, Option<String>)> {
        let (jobs, domain) = (deploy::served_jobs(agent), self.client.config.domain.clone());
        self.client.workers.check(&jobs).await?;
        let own = agent_spec(agent).is_stateful().then(|| own_domain(agent.name(), key));
        if let Some(job) =
            jobs.iter().find(|job| !job.is_local()).filter(|_| own.is_some() && domain.is_some())
        {
            let message = format!(
                "a stateful run cannot send the external task `{}` to a domain; unset `Config::domain`",
                job.task
            );
            return Err(Error::new(ErrorKind::NotServed, message));
        }
        Ok((self.client.workers.crew(jobs, own.clone().or(domain))?, own))
    }
}

impl fmt::Debug for AgentRuntime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AgentRuntime").field("config", &self.client.config).finish_non_exhaustive()
    }
}
