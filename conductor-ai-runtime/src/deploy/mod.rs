//! Deploying an agent: check, generate, register.

mod check;
mod current;
mod providers;
mod register;
mod reserve;
mod support;

use std::borrow::Cow;
use std::collections::BTreeSet;

use conductor_ai::__runtime::{AgentSpec, agent_spec};
use conductor_ai::Agent;
use tokio::sync::{Mutex, OnceCell};

pub(crate) use self::check::check_server;
pub use self::check::{Finding, ServerCheck, Severity};
pub(crate) use self::current::{Choice, read as current_choice};
use self::providers::Providers;
#[cfg(feature = "dev")]
pub(crate) use self::support::TESTED_VERSIONS;
#[cfg(feature = "embedded")]
pub(crate) use self::support::check_model_keys;
use crate::client::Api;
use crate::protocol::stamp::Stamp;
use crate::workflow::root;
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

    pub(crate) fn fingerprint(&self) -> &str {
        self.fingerprint.as_deref().unwrap_or_default()
    }

    pub(crate) fn new(name: &str, version: u32, stamp: Stamp) -> Self {
        Self {
            name: name.to_owned(),
            version,
            format: stamp.format,
            runs_plans: stamp.plans,
            takes_attachments: stamp.attachments,
            external_tasks: stamp.tasks,
            fingerprint: stamp.fingerprint,
        }
    }

    pub(crate) fn with_journal(name: &str, version: u32, plans: bool) -> Self {
        Self::new(
            name,
            version,
            Stamp { format: Some(crate::protocol::FORMAT), plans, attachments: true, ..Stamp::default() },
        )
    }
}

pub(crate) struct Deployer {
    api: Api,
    config: Config,
    /// Held during a deploy, so that runs which start together do not race for a version.
    turn: Mutex<()>,
    server_checked: OnceCell<()>,
    providers: Providers,
}

impl Deployer {
    pub fn new(api: Api, config: Config) -> Self {
        let (turn, server_checked, providers) = Default::default();
        Self { api, config, turn, server_checked, providers }
    }

    /// An unchanged agent keeps its version.
    pub async fn register(&self, agent: &Agent) -> Result<Deployment> {
        let (agent, _turn) = (agent_spec(agent), self.turn.lock().await);
        if agent.external {
            return Err(refused(agent, "it is external; run it with `AgentClient::start_deployed`"));
        }
        let mut tasks_below = BTreeSet::new();
        for part in agent.tree() {
            if part.external {
                let found = find(&self.api, &part.name, self.config.domain.as_deref()).await?;
                tasks_below.extend(found.external_tasks);
            } else if let Some(problem) = self.problem(part).await? {
                return Err(refused(part, &problem));
            }
            for warning in part.warnings() {
                tracing::warn!(agent = part.name, "{warning}");
            }
        }
        let mut workflow = root::definition(agent);
        if matches!(self.api.storable(&workflow.to_string()).await, Cow::Owned(_)) {
            let problem = "its instructions or a description hold a NUL character, which this server's database cannot store; remove it";
            return Err(refused(agent, problem));
        }
        register::add_fingerprint(&mut workflow);
        let mut stamp = Stamp::of(&workflow);
        stamp.tasks.extend(tasks_below);
        let external: Vec<_> = agent.jobs().into_iter().filter(|job| !job.is_local()).collect();
        register::task_definitions(&self.api, &external, self.config.lease).await?;
        Ok(Deployment::new(&agent.name, register::workflow(&self.api, &agent.name, workflow).await?, stamp))
    }

    /// For the workflows of others, which name these tasks and bring no definitions for them.
    pub async fn define_tasks(&self, agent: &Agent) -> Result<()> {
        register::task_definitions(&self.api, &agent_spec(agent).jobs(), self.config.lease).await
    }

    /// Makes it the version that a start by name runs in our domain. Only a process that serves it names its `build`.
    pub async fn make_current(&self, deployment: &Deployment, build: Option<String>) -> Result<()> {
        let choice =
            Choice { version: deployment.version, fingerprint: deployment.fingerprint.clone(), build };
        current::set(&self.api, &deployment.name, self.config.domain.as_deref(), choice).await
    }

    async fn problem(&self, agent: &AgentSpec) -> Result<Option<String>> {
        if let Some(problem) = support::check_resolvers(agent, &self.config.resolvers) {
            return Ok(Some(problem));
        }
        self.server_checked.get_or_try_init(|| support::check_server(&self.api)).await?;
        if let Some(problem) = self.providers.problem(&self.api, agent).await {
            return Ok(Some(problem));
        }
        Ok(support::check_agent(&self.api, agent).await)
    }
}

fn refused(agent: &AgentSpec, problem: &str) -> Error {
    Error::new(ErrorKind::Deploy, format!("agent `{}` cannot be deployed: {problem}", agent.name))
}

/// Which version of an agent is looked for.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    /// In this domain.
    Current(Option<&'a str>),
    Version(u32),
}

/// An external agent, as this `domain` starts it.
pub(crate) async fn find(api: &Api, name: &str, domain: Option<&str>) -> Result<Deployment> {
    let (version, stamp) = look_up(api, name, Wanted::Current(domain)).await?;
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
