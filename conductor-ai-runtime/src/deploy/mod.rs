//! Deploying an agent: check, generate, register.

mod register;
mod support;
mod unamended;

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use conductor_ai::__runtime::{AgentSpec, Job, agent_spec};
use conductor_ai::Agent;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

#[cfg(feature = "dev")]
pub(crate) use self::support::TESTED_VERSIONS;
use crate::client::Api;
use crate::protocol::stamp::Stamp;
use crate::workflow::{self, Deployed, Resolved};
use crate::{Config, Error, ErrorKind, Result};

/// An agent's workflow on the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deployment {
    pub(crate) name: String,
    pub(crate) version: u32,
    /// `None` for a workflow that the server compiled.
    pub(crate) format: Option<u32>,
    pub(crate) runs_plans: bool,
    pub(crate) takes_attachments: bool,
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

    fn new(name: &str, version: u32, stamp: Stamp) -> Self {
        Self {
            name: name.to_owned(),
            version,
            format: stamp.format,
            runs_plans: stamp.plans,
            takes_attachments: stamp.attachments,
            external_tasks: stamp.tasks,
        }
    }
}

pub(crate) struct Deployer {
    api: Api,
    config: Config,
    /// Held during a deploy too, so that runs that start together deploy once.
    known: Mutex<Vec<(Weak<AgentSpec>, Deployment)>>,
    server_checked: OnceCell<()>,
}

impl Deployer {
    pub fn new(api: Api, config: Config) -> Self {
        Self { api, config, known: Mutex::default(), server_checked: OnceCell::new() }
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
        let deployment = self.upload(agent_spec(agent)).await?;
        known.push((spec, deployment.clone()));
        Ok(deployment)
    }

    fn upload<'a>(&'a self, agent: &'a AgentSpec) -> BoxFuture<'a, Result<Deployment>> {
        Box::pin(async move {
            if agent.external {
                return find(&self.api, &agent.name).await;
            }
            let mut resolved = Resolved::new(self.config.turns_per_execution);
            self.prepare(agent, &mut resolved).await?;
            let workflow = if self.config.amendments {
                let mut definition = workflow::compile(agent, &resolved);
                for companion in definition.companions() {
                    register::companion(&self.api, &companion).await?;
                }
                definition.to_json()
            } else {
                unamended::compile(&self.api, agent).await?
            };
            let (jobs, mut stamp) = (agent.jobs(), Stamp::of(&workflow));
            register::task_definitions(&self.api, &jobs, self.config.lease).await?;
            let version = register::workflow(&self.api, &agent.name, workflow).await?;
            stamp.tasks.retain(|task| !jobs.iter().any(|job| job.is_local() && job.task == *task));
            Ok(Deployment::new(&agent.name, version, stamp))
        })
    }

    /// Checks an agent and the members whose workflows are inside its own. Deploys the agents that
    /// are their tools, and looks up their external members.
    async fn prepare(&self, agent: &AgentSpec, resolved: &mut Resolved) -> Result<()> {
        if let Some(problem) = self.problem(agent).await? {
            return Err(refused(agent, &problem));
        }
        for warning in agent.warnings() {
            tracing::warn!(agent = agent.name, "{warning}");
        }
        let members = agent.team.iter().flat_map(|team| &team.members);
        let (external, inline): (Vec<_>, Vec<_>) = members.partition(|member| agent_spec(member).external);
        for below in agent.children().chain(external) {
            let Deployment { version, format, external_tasks, .. } = self.upload(agent_spec(below)).await?;
            resolved.insert(below.clone(), Deployed { version: Some(version), format, external_tasks });
        }
        for member in inline {
            Box::pin(self.prepare(agent_spec(member), resolved)).await?;
        }
        Ok(())
    }

    async fn problem(&self, agent: &AgentSpec) -> Result<Option<String>> {
        if let (false, Err(problem)) = (self.config.amendments, unamended::check(agent)) {
            return Ok(Some(problem));
        }
        self.server_checked.get_or_try_init(|| support::check_server(&self.api)).await?;
        support::check_agent(&self.api, agent).await
    }
}

fn refused(agent: &AgentSpec, problem: &str) -> Error {
    Error::new(ErrorKind::Deploy, format!("agent `{}` cannot be deployed: {problem}", agent.name))
}

/// Every task that a run of `agent` can hand to a worker.
pub(crate) fn jobs(agent: &Agent) -> Vec<Job> {
    agent_spec(agent).jobs()
}

/// The highest version of the agent `name`.
pub(crate) async fn find(api: &Api, name: &str) -> Result<Deployment> {
    let is_routable = !name.is_empty() && !name.contains(['/', '\\']) && !name.chars().all(|c| c == '.');
    let workflow =
        if is_routable { api.workflow(name, None).await?.unwrap_or_default() } else { Value::Null };
    let Some(version) = register::version_of(&workflow) else {
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("the server has no agent `{name}`; deploy or serve it first"),
        ));
    };
    let stamp = Stamp::of(&workflow);
    if stamp.stateful {
        return Err(stateful_elsewhere(name));
    }
    Ok(Deployment::new(name, version, stamp))
}

pub(crate) fn stateful_elsewhere(name: &str) -> Error {
    let message = format!(
        "agent `{name}` is stateful, so the process that starts a run must serve it; use `AgentRuntime::start`"
    );
    Error::new(ErrorKind::NotServed, message)
}
