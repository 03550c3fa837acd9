//! Starts, lists and schedules runs on the embedded engine.

use std::sync::Arc;

use conductor_ai::Agent;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::trace::RunSpan;
use super::{EmbeddedConversation, EmbeddedRun};
use crate::client::time_at;
use crate::embedded::{Draft, Engine, RunRow, ScheduleRow, Served, Started, Version};
use crate::journal::Fact;
use crate::machine::{Env, Run};
use crate::run::refusals::{no_such_call, unforkable};
use crate::{Deployment, Error, Result, RunInput, RunQuery, RunSummary, deploy};

const PAGE_SIZE: usize = 100;

#[derive(Clone)]
pub(in crate::run) struct EmbeddedClient(pub Arc<Engine>);

fn deployment_of(version: &Version) -> Deployment {
    Deployment::embedded(&version.program.name, version.number, version.program.runs_plans())
}

impl EmbeddedClient {
    pub fn handle(&self, id: &str) -> EmbeddedRun {
        EmbeddedRun { engine: Arc::clone(&self.0), id: id.to_owned(), agent: None, traced: None }
    }

    pub fn conversation(&self, agent: &str, id: &str) -> EmbeddedConversation {
        EmbeddedConversation::new(&self.0, agent, id)
    }

    pub async fn deploy(&self, agent: &Agent) -> Result<Deployment> {
        self.0.deploy(agent).await.map(|version| deployment_of(&version))
    }

    /// This runtime serves the run. It is no `async fn`, so that the run's span is a child of the caller's.
    pub fn start(&self, agent: &Agent, input: RunInput) -> impl Future<Output = Result<EmbeddedRun>> + use<> {
        let (client, agent, span) =
            (self.clone(), agent.clone(), RunSpan::begin(&self.0, agent.name(), input.session()));
        async move {
            let starting = async {
                let served = client.0.prepare(&agent).await?;
                client.store(&served.version, input, span.as_ref(), Some(&served)).await
            };
            let started = starting.await;
            RunSpan::follow(span, started)
        }
    }

    /// `own` is the agent, with its version, if this process is to call its models.
    pub fn start_stored(
        &self,
        name: &str,
        version: Option<u32>,
        input: RunInput,
        own: Option<(u32, Agent)>,
    ) -> impl Future<Output = Result<EmbeddedRun>> + use<> {
        let (client, name, span) =
            (self.clone(), name.to_owned(), RunSpan::begin(&self.0, name, input.session()));
        async move {
            let starting = async {
                let version = client.0.version(&name, version).await?;
                if version.program.is_stateful {
                    return Err(deploy::stateful_elsewhere(&name));
                }
                // Only the workers may have the keys.
                let served = match own.filter(|(number, _)| *number == version.number) {
                    Some((_, agent)) => client.0.prepare(&agent).await.ok(),
                    None => None,
                };
                if served.is_none() {
                    client.warn_unless_served(&name).await?;
                }
                client.store(&version, input, span.as_ref(), served.as_ref()).await
            };
            let started = starting.await;
            RunSpan::follow(span, started)
        }
    }

    async fn warn_unless_served(&self, agent: &str) -> Result<()> {
        if !self.0.has_been_served(agent).await? {
            tracing::warn!(
                agent,
                "no worker has served this agent, so the run will wait for one; `serve` the agent, even if it has only a model"
            );
        }
        Ok(())
    }

    async fn store(
        &self,
        version: &Version,
        input: RunInput,
        span: Option<&RunSpan>,
        served: Option<&Served>,
    ) -> Result<EmbeddedRun> {
        let deployment = deployment_of(version);
        loop {
            let mut draft = match &input.conversation {
                Some(id) => {
                    self.conversation(&version.program.name, id).next(input.clone(), &deployment).await?
                }
                None => input.to_draft(&deployment)?,
            };
            draft.opening.trace = span.map(RunSpan::traceparent);
            if let Started::Run(id) = self.0.start(version, draft, served).await? {
                return Ok(EmbeddedRun {
                    agent: served.map(|served| served.code.agent.clone()),
                    ..self.handle(&id)
                });
            }
        }
    }

    pub async fn attach(&self, agent: &Agent, id: &str) -> Result<EmbeddedRun> {
        let (served, row) = (self.0.prepare(agent).await?, self.0.row(id).await?);
        let place = if row.domain.is_empty() {
            "no domain".to_owned()
        } else {
            format!("the domain `{}`", row.domain)
        };
        let problem = if row.agent != agent.name() {
            Some(format!("run {id} is of `{}`, and not of `{}`; attach that agent", row.agent, agent.name()))
        } else if row.domain != self.0.domain() {
            Some(format!("run {id} has {place}; attach it with a runtime whose `Config::domain` is the same"))
        } else {
            served.lack_for(&*self.0.program_of(&row).await?)
        };
        if let Some(problem) = problem {
            return Err(Error::invalid(problem).of_run(id));
        }
        let span = if row.standing.ended.is_none() { RunSpan::resume(&self.0, id).await } else { None };
        self.0.take_over(&row, &served);
        RunSpan::follow(span, Ok(EmbeddedRun { agent: Some(agent.clone()), ..self.handle(id) }))
    }

    pub fn fork(
        &self,
        agent: &Agent,
        id: &str,
        call_id: &str,
    ) -> impl Future<Output = Result<EmbeddedRun>> + use<> {
        let (client, agent, id, call_id) = (self.clone(), agent.clone(), id.to_owned(), call_id.to_owned());
        let span = RunSpan::begin(&self.0, agent.name(), None);
        async move {
            let started = client.start_fork(&agent, &id, &call_id, span.as_ref()).await;
            RunSpan::follow(span, started)
        }
    }

    async fn start_fork(
        &self,
        agent: &Agent,
        id: &str,
        call_id: &str,
        span: Option<&RunSpan>,
    ) -> Result<EmbeddedRun> {
        let (row, entries) = self.0.read(id, 0).await?;
        let env = Env { program: &*self.0.program_of(&row).await?, now: 0, seed: id };
        let mut moment =
            Run::moment_before(&entries, call_id, env).ok_or_else(|| no_such_call(id, call_id))?;
        if let Some(problem) = unforkable(agent, &moment.opening.name) {
            return Err(Error::invalid(format!("run {id} cannot be forked: {problem}")).of_run(id));
        }
        moment.opening.trace = span.map(RunSpan::traceparent);
        let draft = Draft {
            opening: moment.opening,
            fork: Some(Fact::Forked(Box::new(moment.fork))),
            ..Draft::default()
        };
        let served = self.0.prepare(agent).await?;
        match self.0.start(&served.version, draft, Some(&served)).await? {
            Started::Run(id) => Ok(EmbeddedRun { agent: Some(agent.clone()), ..self.handle(&id) }),
            Started::Overtaken => Err(crate::embedded::not_found(id)),
        }
    }

    pub fn runs(&self, query: RunQuery) -> BoxStream<'static, Result<RunSummary>> {
        let (engine, filter) = (Arc::clone(&self.0), query.to_filter());
        let pages = stream::try_unfold(Some(i64::MAX), move |below| {
            let (engine, filter) = (Arc::clone(&engine), filter.clone());
            async move {
                let Some(below) = below else { return Ok::<_, Error>(None) };
                let page = engine.database.read(move |store| store.list(&filter, below, PAGE_SIZE)).await?;
                let next = page.last().filter(|_| page.len() == PAGE_SIZE).map(|last| last.number);
                Ok(Some((stream::iter(page).map(|row| Ok(summary_of(row))), next)))
            }
        });
        pages.try_flatten().try_filter(move |run| std::future::ready(query.matches_standing(run))).boxed()
    }

    /// The current one, and all of them, highest first.
    pub async fn versions(&self, name: &str) -> Result<(u32, Vec<u32>)> {
        let (current, name) = (self.0.version(name, None).await?.number, name.to_owned());
        Ok((current, self.0.database.read(move |store| store.versions(&name)).await?))
    }

    pub async fn schedule(
        &self,
        name: &str,
        cron: String,
        agent: &Agent,
        input: &RunInput,
    ) -> Result<ScheduleRow> {
        let version = self.0.deploy(agent).await?;
        let opening = input.to_draft(&deployment_of(&version))?.opening;
        self.warn_unless_served(agent.name()).await?;
        self.0.schedule(name, cron, &version, opening).await
    }

    pub async fn schedules(&self, agent: &str) -> Result<Vec<ScheduleRow>> {
        let agent = agent.trim().to_owned();
        self.0.database.read(move |store| store.schedules(&agent)).await
    }
}

fn summary_of(row: RunRow) -> RunSummary {
    RunSummary {
        execution_id: row.id,
        agent: row.agent,
        version: row.version,
        domain: Some(row.domain).filter(|domain| !domain.is_empty()),
        session_id: row.session.filter(|id| !id.is_empty()),
        status: row.standing.status,
        outcome: row.standing.outcome,
        started: time_at(row.started),
        ended: row.standing.ended.map(time_at),
    }
}
