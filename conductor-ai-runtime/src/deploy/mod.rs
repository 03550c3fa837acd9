//! Deploying an agent: compile, amend, register.

mod amend;
mod register;
mod support;
mod unamended;
mod workflow;

use std::sync::{Arc, Weak};

use conductor_ai::__runtime::{AgentSpec, Job, agent_spec};
use conductor_ai::Agent;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::Mutex;

pub(crate) use self::register::is_amended;
use crate::client::Api;
use crate::sealed::literal;
use crate::{Config, Error, ErrorKind, Result};

/// An agent's workflow on the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deployment {
    pub(crate) name: String,
    pub(crate) version: u32,
    pub(crate) amended: bool,
}

impl Deployment {
    /// The agent's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The workflow's version. It is the same for as long as the agent's definition is.
    pub fn version(&self) -> u32 {
        self.version
    }
}

pub(crate) struct Deployer {
    api: Api,
    config: Config,
    /// Held during a deploy too, so that runs that start together deploy once.
    known: Mutex<Vec<(Weak<AgentSpec>, Deployment)>>,
}

impl Deployer {
    pub fn new(api: Api, config: Config) -> Self {
        Self { api, config, known: Mutex::default() }
    }

    /// Unless `afresh`, an agent that this process has deployed costs no request.
    pub async fn deploy(&self, agent: &Agent, afresh: bool) -> Result<Deployment> {
        let spec = Arc::downgrade(agent_spec(agent));
        let mut known = self.known.lock().await;
        known.retain(|(other, _)| other.strong_count() > 0 && !(afresh && other.ptr_eq(&spec)));
        if let Some((_, deployment)) = known.iter().find(|(other, _)| other.ptr_eq(&spec)) {
            return Ok(deployment.clone());
        }
        let deployment = self.upload(agent_spec(agent)).await?;
        known.push((spec, deployment.clone()));
        Ok(deployment)
    }

    fn upload<'a>(&'a self, agent: &'a AgentSpec) -> BoxFuture<'a, Result<Deployment>> {
        Box::pin(self.upload_with_children(agent))
    }

    async fn upload_with_children(&self, agent: &AgentSpec) -> Result<Deployment> {
        let refused = |problem| {
            Error::new(ErrorKind::Deploy, format!("agent `{}` cannot be deployed: {problem}", agent.name))
        };
        if !self.config.amendments {
            unamended::check(agent).map_err(refused)?;
        }
        for warning in agent.warnings() {
            tracing::warn!(agent = agent.name, "{warning}");
        }
        support::check(&self.api, agent).await?.map_or(Ok(()), |problem| Err(refused(problem)))?;
        let mut children = Vec::new();
        for child in agent.children() {
            children.push((child.clone(), self.upload(agent_spec(child)).await?.version));
        }
        let blueprint = agent.blueprint();
        let mut workflow = self.api.compile(&literal(json!(blueprint.config))).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => refused("the server has no agent API; use Conductor 3.32 with `conductor.integrations.ai.enabled`".to_owned()),
            _ => error,
        })?;
        if self.config.amendments {
            workflow = match amend::amend(workflow, agent, &blueprint.jobs, &children) {
                Ok(amended) => amended,
                Err(surprise) => {
                    return Err(refused(format!(
                        "Conductor {} compiled a workflow of an unknown shape ({surprise}); use a version that is \
                         supported, or run the server's own workflow with `Config::amendments(false)`",
                        self.api.server_version().await
                    )));
                }
            };
        }
        register::task_definitions(&self.api, &blueprint.jobs, self.config.lease).await?;
        let version =
            register::workflow(&self.api, agent, workflow, self.config.amendments, &blueprint.jobs).await?;
        Ok(Deployment { name: agent.name.clone(), version, amended: self.config.amendments })
    }
}

/// Every task that a run of `agent` can hand to a worker.
pub(crate) fn jobs(agent: &Agent) -> Vec<Job> {
    agent_spec(agent).blueprint().jobs
}

/// The highest version of the agent `name`, and the tasks that it hands to workers.
pub(crate) async fn find(api: &Api, name: &str) -> Result<(Deployment, Vec<String>)> {
    let is_routable = !name.is_empty() && !name.contains(['/', '\\']) && !name.chars().all(|c| c == '.');
    let workflow =
        if is_routable { api.workflow(name, None).await?.unwrap_or_default() } else { Value::Null };
    let Some(version) = workflow["version"].as_u64().and_then(|version| version.try_into().ok()) else {
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("the server has no agent `{name}`; deploy or serve it first"),
        ));
    };
    if register::is_stateful(&workflow) {
        return Err(stateful_elsewhere(name));
    }
    let deployment = Deployment { name: name.to_owned(), version, amended: register::is_amended(&workflow) };
    Ok((deployment, register::worker_tasks(&workflow)))
}

pub(crate) fn stateful_elsewhere(name: &str) -> Error {
    let message = format!(
        "agent `{name}` is stateful, so the process that starts a run must serve it; use `AgentRuntime::start`"
    );
    Error::new(ErrorKind::NotServed, message)
}
