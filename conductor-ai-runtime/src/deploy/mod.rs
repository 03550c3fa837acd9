//! Deploying an agent: check, generate, register.

mod check;
mod current;
mod providers;
mod register;
mod support;
mod unamended;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use conductor_ai::__runtime::{AgentSpec, Job, agent_spec};
use conductor_ai::Agent;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

pub(crate) use self::check::check_server;
pub use self::check::{Finding, ServerCheck, Severity};
use self::current::Choice;
use self::providers::Providers;
#[cfg(feature = "dev")]
pub(crate) use self::support::TESTED_VERSIONS;
#[cfg(feature = "embedded")]
pub(crate) use self::support::check_model_keys;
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
    fingerprint: Option<String>,
    /// The agents that were deployed with it, as its tools at any depth.
    below: BTreeMap<String, Choice>,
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
            fingerprint: stamp.fingerprint,
            below: BTreeMap::new(),
        }
    }

    #[cfg(feature = "embedded")]
    pub(crate) fn embedded(name: &str, version: u32, plans: bool) -> Self {
        Self::new(
            name,
            version,
            Stamp { format: Some(crate::protocol::FORMAT), plans, attachments: true, ..Stamp::default() },
        )
    }

    fn choice(&self) -> (String, Choice) {
        (self.name.clone(), Choice { version: self.version, fingerprint: self.fingerprint.clone() })
    }
}

pub(crate) struct Deployer {
    api: Api,
    config: Config,
    /// Held during a deploy too, so that runs that start together deploy once.
    known: Mutex<Vec<(Weak<AgentSpec>, Deployment)>>,
    server_checked: OnceCell<()>,
    providers: Providers,
}

impl Deployer {
    pub fn new(api: Api, config: Config) -> Self {
        Self {
            api,
            config,
            known: Mutex::default(),
            server_checked: OnceCell::new(),
            providers: Providers::default(),
        }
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

    /// Makes these the versions that a start by name runs in our domain.
    pub async fn make_current(&self, deployments: &[Deployment]) -> Result<()> {
        let below = deployments.iter().flat_map(|deployment| deployment.below.clone());
        let choices: BTreeMap<_, _> = below.chain(deployments.iter().map(Deployment::choice)).collect();
        for (agent, choice) in &choices {
            current::set(&self.api, agent, self.config.domain.as_deref(), choice).await?;
        }
        Ok(())
    }

    /// The workflow of a run that is forked from another. It is not registered, but all that it names is.
    pub async fn fork(&self, agent: &Agent) -> Result<(Deployment, Value)> {
        let deployment = self.deploy(agent, true).await?;
        let mut resolved = Resolved::new(self.config.turns_per_execution);
        self.prepare(agent_spec(agent), &mut resolved, &mut BTreeMap::new()).await?;
        let mut workflow = workflow::compile_fork(agent_spec(agent), &resolved).to_json();
        workflow["version"] = deployment.version.into();
        Ok((deployment, workflow))
    }

    fn upload<'a>(&'a self, agent: &'a AgentSpec) -> BoxFuture<'a, Result<Deployment>> {
        Box::pin(async move {
            if agent.external {
                return find(&self.api, &agent.name, Wanted::Current(self.config.domain.as_deref())).await;
            }
            let mut resolved = Resolved::new(self.config.turns_per_execution);
            let mut below = BTreeMap::new();
            self.prepare(agent, &mut resolved, &mut below).await?;
            let mut workflow = if self.config.amendments {
                let mut definition = workflow::compile(agent, &resolved);
                for companion in definition.companions() {
                    register::companion(&self.api, &companion).await?;
                }
                definition.to_json()
            } else {
                unamended::compile(&self.api, agent).await?
            };
            if matches!(self.api.storable(&workflow.to_string()).await, Cow::Owned(_)) {
                let problem = "its instructions or a description hold a NUL character, which this server's database cannot store; remove it";
                return Err(refused(agent, problem));
            }
            register::add_fingerprint(&mut workflow);
            let (jobs, mut stamp) = (agent.jobs(), Stamp::of(&workflow));
            register::task_definitions(&self.api, &jobs, self.config.lease).await?;
            let version = register::workflow(&self.api, &agent.name, workflow).await?;
            stamp.tasks.retain(|task| !jobs.iter().any(|job| job.is_local() && job.task == *task));
            Ok(Deployment { below, ..Deployment::new(&agent.name, version, stamp) })
        })
    }

    /// Checks an agent and the members whose workflows are inside its own. Deploys the agents that
    /// are their tools, and looks up their external members.
    async fn prepare(
        &self,
        agent: &AgentSpec,
        resolved: &mut Resolved,
        deployed: &mut BTreeMap<String, Choice>,
    ) -> Result<()> {
        if let Some(problem) = self.problem(agent).await? {
            return Err(refused(agent, &problem));
        }
        for warning in agent.warnings() {
            tracing::warn!(agent = agent.name, "{warning}");
        }
        let members = agent.team.iter().flat_map(|team| &team.members);
        let (external, inline): (Vec<_>, Vec<_>) = members.partition(|member| agent_spec(member).external);
        for below in agent.children().chain(external) {
            let deployment = self.upload(agent_spec(below)).await?;
            deployed.extend((!agent_spec(below).external).then(|| deployment.choice()));
            let Deployment { version, format, external_tasks, below: further, .. } = deployment;
            deployed.extend(further);
            resolved.insert(below.clone(), Deployed { version: Some(version), format, external_tasks });
        }
        for member in inline {
            Box::pin(self.prepare(agent_spec(member), resolved, deployed)).await?;
        }
        Ok(())
    }

    async fn problem(&self, agent: &AgentSpec) -> Result<Option<String>> {
        if let (false, Err(problem)) = (self.config.amendments, unamended::check(agent)) {
            return Ok(Some(problem));
        }
        if let Some(problem) = support::check_resolvers(agent, &self.config.resolvers) {
            return Ok(Some(problem));
        }
        self.server_checked.get_or_try_init(|| support::check_server(&self.api)).await?;
        if let Some(problem) = self.providers.problem(&self.api, agent).await {
            return Ok(Some(problem));
        }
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

/// Those, and the ones that only its earlier runs hand out.
pub(crate) fn served_jobs(agent: &Agent) -> Vec<Job> {
    [jobs(agent), agent_spec(agent).jobs_of_earlier_runs()].concat()
}

/// Which version of an agent is looked for.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    /// In this domain.
    Current(Option<&'a str>),
    Version(u32),
}

/// An agent that any process may start.
pub(crate) async fn find(api: &Api, name: &str, wanted: Wanted<'_>) -> Result<Deployment> {
    let (version, stamp) = look_up(api, name, wanted).await?;
    if stamp.stateful {
        return Err(stateful_elsewhere(name));
    }
    Ok(Deployment::new(name, version, stamp))
}

pub(crate) async fn look_up(api: &Api, name: &str, wanted: Wanted<'_>) -> Result<(u32, Stamp)> {
    let is_routable = !name.is_empty() && !name.contains(['/', '\\']) && !name.chars().all(|c| c == '.');
    let workflow = match wanted {
        _ if !is_routable => None,
        Wanted::Current(domain) => current::workflow(api, name, domain).await?,
        Wanted::Version(version) if i32::try_from(version).is_ok() => {
            api.workflow(name, Some(version)).await?
        }
        Wanted::Version(_) => None,
    };
    let found = workflow.and_then(|workflow| Some((register::version_of(&workflow)?, Stamp::of(&workflow))));
    found.ok_or_else(|| {
        let message = match wanted {
            Wanted::Current(_) => format!("the server has no agent `{name}`; deploy or serve it first"),
            Wanted::Version(version) => format!("the server has no version {version} of the agent `{name}`; `versions` lists those that it has"),
        };
        Error::new(ErrorKind::NotFound, message)
    })
}

pub(crate) fn stateful_elsewhere(name: &str) -> Error {
    let message = format!(
        "agent `{name}` is stateful, so the process that starts a run must serve it; use `AgentRuntime::start`"
    );
    Error::new(ErrorKind::NotServed, message)
}
