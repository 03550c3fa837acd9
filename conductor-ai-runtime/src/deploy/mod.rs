//! Deploying an agent: compile, amend, register.

mod amend;
mod register;
mod support;
mod unamended;
mod workflow;

use std::collections::BTreeSet;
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
    pub(crate) runs_plans: bool,
    /// The tasks of its runs that are left to other processes.
    pub(crate) external_tasks: BTreeSet<String>,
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

    fn external_jobs(&self) -> impl Iterator<Item = Job> {
        self.external_tasks.iter().cloned().map(Job::external)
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
        if agent_spec(agent).external {
            return Err(refused(
                agent_spec(agent),
                "it is external; run it with `AgentClient::start_deployed`",
            ));
        }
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
        if agent.external {
            return find(&self.api, &agent.name).await;
        }
        let (mut blueprint, amended) = (agent.blueprint(), self.config.amendments);
        let own_jobs = blueprint.jobs.len();
        let workflow = self.workflow(agent, &mut blueprint).await?;
        let jobs = blueprint.jobs;
        register::task_definitions(&self.api, &jobs[..own_jobs], self.config.lease).await?;
        let version = register::workflow(&self.api, agent, workflow, amended, &jobs).await?;
        let is_ours = |task: &String| jobs.iter().any(|job| job.is_local() && job.task == *task);
        let external_tasks = jobs.iter().map(|job| job.task.clone()).filter(|task| !is_ours(task)).collect();
        Ok(Deployment {
            name: agent.name.clone(),
            version,
            amended,
            runs_plans: runs_plans(agent),
            external_tasks,
        })
    }

    /// Compiles and amends it. The agents that are its tools are deployed, and its members put in.
    ///
    /// The tasks of external agents are added to the blueprint's jobs.
    fn workflow<'a>(
        &'a self,
        agent: &'a AgentSpec,
        blueprint: &'a mut Blueprint,
    ) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let compiled = self.compile(agent, blueprint).await?;
            if !self.config.amendments {
                return Ok(compiled);
            }
            let mut below = Below::default();
            for child in agent.children() {
                let deployment = self.upload(agent_spec(child)).await?;
                blueprint.jobs.extend(deployment.external_jobs());
                below.tools.push((child.clone(), deployment));
            }
            for member in agent.team.iter().flat_map(|team| &team.members).map(agent_spec) {
                if member.external {
                    let deployment = find(&self.api, &member.name).await?;
                    blueprint.jobs.extend(deployment.external_jobs());
                    below.refer_to(member, &deployment);
                } else {
                    let mut own = member.blueprint();
                    below.put_in(&member.name, &self.workflow(member, &mut own).await?);
                    blueprint.jobs.extend(own.jobs.into_iter().filter(|job| !job.is_local()));
                }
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

fn runs_plans(agent: &AgentSpec) -> bool {
    agent.team.as_ref().is_some_and(|team| team.planners().is_some())
}

/// Every task that a run of `agent` can hand to a worker.
pub(crate) fn jobs(agent: &Agent) -> Vec<Job> {
    agent_spec(agent).blueprint().jobs
}

/// The highest version of the agent `name`.
pub(crate) async fn find(api: &Api, name: &str) -> Result<Deployment> {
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
    Ok(Deployment {
        name: name.to_owned(),
        version,
        amended: register::is_amended(&workflow),
        runs_plans: register::runs_plans(&workflow),
        external_tasks: register::worker_tasks(&workflow),
    })
}

pub(crate) fn stateful_elsewhere(name: &str) -> Error {
    let message = format!(
        "agent `{name}` is stateful, so the process that starts a run must serve it; use `AgentRuntime::start`"
    );
    Error::new(ErrorKind::NotServed, message)
}
