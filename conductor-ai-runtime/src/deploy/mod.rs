//! Deploying an agent: compile, amend, register.

mod amend;
mod register;
mod support;
mod unamended;
mod workflow;

use std::sync::{Arc, Weak};

use conductor_ai::__runtime::{AgentSpec, Blueprint, Job, agent_spec};
use conductor_ai::Agent;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::amend::Below;
pub(crate) use self::register::{is_amended, is_team};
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
        let deployment = Box::pin(self.upload(agent_spec(agent))).await?;
        known.push((spec, deployment.clone()));
        Ok(deployment)
    }

    async fn upload(&self, agent: &AgentSpec) -> Result<Deployment> {
        let (blueprint, amended) = (agent.blueprint(), self.config.amendments);
        let workflow = self.workflow(agent, &blueprint).await?;
        register::task_definitions(&self.api, &blueprint.jobs, self.config.lease).await?;
        let version = register::workflow(&self.api, agent, workflow, amended, &blueprint.jobs).await?;
        Ok(Deployment { name: agent.name.clone(), version, amended })
    }

    /// Compiles and amends it. The agents that are its tools are deployed, and its members put in.
    fn workflow<'a>(
        &'a self,
        agent: &'a AgentSpec,
        blueprint: &'a Blueprint,
    ) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let compiled = self.compile(agent, blueprint).await?;
            if !self.config.amendments {
                return Ok(compiled);
            }
            let mut below = Below::default();
            for child in agent.children() {
                below.versions.push((child.clone(), self.upload(agent_spec(child)).await?.version));
            }
            for member in agent.team.iter().flat_map(|team| &team.members).map(agent_spec) {
                below.members.push((member.name.clone(), self.workflow(member, &member.blueprint()).await?));
            }
            match amend::amend(compiled, agent, &blueprint.jobs, &below) {
                Ok(amended) => Ok(amended),
                Err(surprise) => {
                    let version = self.api.server_version().await;
                    let remedy = "use a version that is supported, or run the server's own workflow with `Config::amendments(false)`";
                    Err(refused(
                        agent,
                        &format!(
                            "Conductor {version} compiled a workflow of an unknown shape ({surprise}); {remedy}"
                        ),
                    ))
                }
            }
        })
    }

    async fn compile(&self, agent: &AgentSpec, blueprint: &Blueprint) -> Result<Value> {
        let needs_amendments = if self.config.amendments { None } else { unamended::check(agent).err() };
        if let Some(problem) = needs_amendments.or(support::check(&self.api, agent).await?) {
            return Err(refused(agent, &problem));
        }
        for warning in agent.warnings() {
            tracing::warn!(agent = agent.name, "{warning}");
        }
        self.api.compile(&literal(json!(blueprint.config))).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => refused(
                agent,
                "the server has no agent API; use Conductor 3.32 with `conductor.integrations.ai.enabled`",
            ),
            _ => error,
        })
    }
}

fn refused(agent: &AgentSpec, problem: &str) -> Error {
    Error::new(ErrorKind::Deploy, format!("agent `{}` cannot be deployed: {problem}", agent.name))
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
