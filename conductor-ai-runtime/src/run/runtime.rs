//! The client that hosts.

use std::fmt;

use conductor_ai::__runtime::agent_spec;
use conductor_ai::Agent;

use super::follow::Follow;
use super::refusals::{of_another_agent, of_another_domain};
use super::starting::{self, Beginning};
use super::trace::RunSpan;
use super::{AgentClient, RunHandle, RunInput, earlier};
use crate::engine::{Engine, Served};
use crate::host::Kit;
use crate::{Config, Deployment, Error, Health, Result, RunResult, deploy};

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

    /// Deploys the agent and starts a run, which this runtime alone serves for as long as it lives.
    pub async fn start(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunHandle> {
        starting::start(&self.client.engine, agent, Beginning::Input(input.into())).await
    }

    /// Serves and follows a run that another process began, as [`start`](Self::start) does one of its own.
    ///
    /// `agent` may have changed since. If the run has failed, [`retry`](RunHandle::retry) on this handle serves it again.
    pub async fn attach(&self, agent: &Agent, execution_id: impl AsRef<str>) -> Result<RunHandle> {
        let (engine, handle) = (&self.client.engine, self.handle(execution_id));
        let (id, served) = (handle.execution_id(), engine.prepare(agent).await?);
        if let Some(conductor) = engine.conductor()
            && handle.earlier().await?.is_some()
        {
            return Ok(RunHandle {
                hosting: Some(Box::pin(earlier::attach(conductor, agent, id)).await?),
                ..handle
            });
        }
        let (row, program, _) = engine.read(id).await?;
        if row.agent != agent.name() {
            return Err(of_another_agent(id, &row.agent, agent));
        }
        if row.domain != engine.site().domain() {
            return Err(of_another_domain(id, &row.domain));
        }
        if let Some(problem) = served.lack_for(&program) {
            return Err(Error::invalid(problem).of_run(id));
        }
        let span = if row.standing.ended.is_none() { RunSpan::resume(engine, id).await } else { None };
        engine.take_over(&row, &served);
        RunSpan::follow(span, Ok(RunHandle { agent: Some(agent.clone()), ..handle }))
    }

    /// Starts a run and waits for its answer.
    ///
    /// If the run comes to wait for a person, that is an error of the kind [`Waiting`](crate::ErrorKind::Waiting),
    /// and the run stays open. An agent that may wait is better begun with [`start`](Self::start).
    pub async fn run(&self, agent: &Agent, input: impl Into<RunInput>) -> Result<RunResult> {
        self.start(agent, input).await?.finish(Follow::ToWait).await
    }

    /// Deploys the agents and serves all their runs, until `shutdown` completes.
    ///
    /// Then the tasks that are running get the [grace period](Config::shutdown_grace) to finish,
    /// and the rest are left to another process.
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
        let mut shutdown = std::pin::pin!(shutdown);
        let served = tokio::select! {
            served = Box::pin(self.prepare_to_serve(&agents)) => served?,
            _ = &mut shutdown => return Ok(()),
        };
        match &self.client.engine {
            Engine::Conductor(own) => {
                let other_tasks = agents.iter().flat_map(|agent| earlier::handlers(own, agent)).collect();
                Box::pin(own.serve(served, other_tasks, shutdown)).await
            }
            #[cfg(feature = "embedded")]
            Engine::Embedded(own) => Box::pin(own.serve(served, shutdown)).await,
        }
    }

    /// Finds what would keep every start of `agent` from working.
    #[cfg(feature = "evals")]
    pub(crate) async fn prepare(&self, agent: &Agent) -> Result<()> {
        self.client.engine.prepare(agent).await.map(drop)
    }

    /// Stops serving for good, and drains as [`serve`](Self::serve) does.
    ///
    /// Runs that have not ended stay as they are, for another worker to finish.
    pub async fn shutdown(&self) {
        self.client.engine.shutdown().await;
    }

    /// Whether it is getting work from its engine.
    pub fn health(&self) -> Health {
        self.client.engine.health()
    }

    async fn prepare_to_serve(&self, agents: &[Agent]) -> Result<Vec<Served>> {
        let (engine, mut served) = (&self.client.engine, Vec::new());
        for agent in agents {
            // The server may have lost it since.
            engine.site().forget(agent);
            served.push(engine.prepare(agent).await?);
            if let Some(conductor) = engine.conductor() {
                conductor.deployer.define_tasks(agent).await?;
            }
        }
        Ok(served)
    }
}

impl fmt::Debug for AgentRuntime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("AgentRuntime")
            .field("config", &self.client.engine.site().config)
            .finish_non_exhaustive()
    }
}
