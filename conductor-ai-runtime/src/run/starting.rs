//! Starts runs, on either engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use conductor_ai::__runtime::{AgentSpec, BoxFuture, Position, agent_spec};
use conductor_ai::Agent;

use super::finding::find;
use super::handle::to_its_end;
use super::trace::RunSpan;
use super::{Conversation, RunHandle, RunInput, earlier, files};
use crate::engine::{Draft, Engine, Served, Started, Version};
use crate::machine::Program;
use crate::workflow::root::shift_task;
use crate::{Deployment, Error, ErrorKind, Result};

/// What a run is started of.
struct Target {
    deployment: Deployment,
    /// An agent whose runs have no journal has none.
    program: Option<Arc<Program>>,
    /// If this runtime is to drive it.
    served: Option<Served>,
}

/// What it begins with.
#[expect(clippy::large_enum_variant, reason = "there is one for each start")]
pub(super) enum Beginning {
    Input(RunInput),
    Fork(Draft),
}

/// This runtime serves the run. It is no `async fn`, so that the run's span is a child of the caller's.
pub(super) fn start(engine: &Engine, agent: &Agent, beginning: Beginning) -> BoxFuture<Result<RunHandle>> {
    let session = if let Beginning::Input(input) = &beginning { input.session() } else { None };
    let (engine, agent, span) =
        (engine.clone(), agent.clone(), RunSpan::begin(engine, agent.name(), session));
    Box::pin(to_its_end(async move {
        let attempt = async || {
            let served = engine.prepare(&agent).await?;
            let Version { deployment, program } = served.version.clone();
            if let Some(task) = unserved(&engine, &deployment).await.into_iter().next() {
                return Err(never_polled(&engine, &task));
            }
            store(
                &engine,
                &Target { deployment, program: Some(program), served: Some(served) },
                &beginning,
                span.as_ref(),
            )
            .await
        };
        let started = match attempt().await {
            // The server has lost what we deployed.
            Err(error) if error.kind() == ErrorKind::NotFound && engine.conductor().is_some() => {
                engine.site().forget(&agent);
                attempt().await
            }
            started => started,
        };
        RunSpan::follow(span, started)
    }))
}

/// Without a `version`, the current one. `own` is the agent, with its version, if this process is to call its models.
pub(super) fn start_stored(
    engine: &Engine,
    name: &str,
    version: Option<u32>,
    input: RunInput,
    own: BTreeMap<u32, Agent>,
) -> BoxFuture<Result<RunHandle>> {
    let (engine, name, span) =
        (engine.clone(), name.to_owned(), RunSpan::begin(engine, name, input.session()));
    Box::pin(to_its_end(async move {
        let starting = async {
            let (deployment, program) = find(&engine, &name, version).await?;
            // Only the workers may have the keys.
            let served = match own.get(&deployment.version) {
                Some(agent) => engine.prepare(agent).await.ok(),
                None => None,
            };
            warn_unless_served(&engine, &deployment, served.is_none() && program.is_some()).await?;
            store(&engine, &Target { deployment, program, served }, &Beginning::Input(input), span.as_ref())
                .await
        };
        let started = starting.await;
        RunSpan::follow(span, started)
    }))
}

pub(super) async fn warn_unless_served(
    engine: &Engine,
    deployment: &Deployment,
    needs_driver: bool,
) -> Result<()> {
    let agent = deployment.name();
    if needs_driver && !engine.has_been_served(agent).await? {
        tracing::warn!(
            agent,
            "no worker has served this agent, so the run will wait for one; `serve` the agent, even if it has only a model"
        );
    }
    for task in unserved(engine, deployment).await {
        tracing::warn!(agent, task, "no worker has polled for this task, so the run will wait for one");
    }
    Ok(())
}

/// The tasks that it leaves to other programs, and that no worker has ever asked for.
async fn unserved(engine: &Engine, deployment: &Deployment) -> Vec<String> {
    let (mut unserved, own) = (Vec::new(), shift_task(deployment.name()));
    for task in deployment.external_tasks.iter().filter(|task| **task != own) {
        if let Some(conductor) = engine.conductor()
            && !conductor.api.may_be_served(task, conductor.site.config.domain.as_deref()).await
        {
            unserved.push(task.clone());
        }
    }
    unserved
}

fn never_polled(engine: &Engine, task: &str) -> Error {
    let place = engine
        .site()
        .config
        .domain
        .as_ref()
        .map(|domain| format!(" in the domain `{domain}`"))
        .unwrap_or_default();
    let message =
        format!("no worker has ever polled for the external task `{task}`{place}; start that worker first");
    Error::new(ErrorKind::NotServed, message)
}

/// Refuses what a flow cannot read, unless a hook or a guardrail may yet make it fit.
pub(super) fn check_input(agent: &AgentSpec, prompt: &str) -> Result<()> {
    let is_final = !agent.hooks.has(Position::BeforeAgent) && agent.input_guardrails.is_empty();
    let checked = agent.flow.iter().filter(|_| is_final).try_for_each(|flow| flow.check_input(prompt));
    checked
        .map_err(|problem| Error::invalid(format!("{problem}; give it with `RunInput::json`")).about_input())
}

async fn store(
    engine: &Engine,
    target: &Target,
    beginning: &Beginning,
    span: Option<&RunSpan>,
) -> Result<RunHandle> {
    let Target { deployment, program, served } = target;
    let agent = served.as_ref().map(|served| served.code.agent.clone());
    let draft_of = |input: &RunInput| {
        let mut draft = input.to_draft(deployment).map_err(Error::about_input)?;
        agent.iter().try_for_each(|agent| check_input(agent_spec(agent), &draft.opening.prompt))?;
        program
            .iter()
            .try_for_each(|program| files::check(&mut draft, program))
            .map_err(Error::about_input)?;
        Ok(draft)
    };
    loop {
        let mut draft = match beginning {
            Beginning::Fork(draft) => draft.clone(),
            Beginning::Input(input) => match &input.conversation {
                Some(id) => {
                    let conversation = Conversation::new(engine, deployment.name(), id);
                    Box::pin(conversation.next(input, &draft_of, program.is_some())).await?
                }
                None => draft_of(input)?,
            },
        };
        draft.opening.trace = span.map(RunSpan::traceparent);
        let started = match (program, engine.conductor()) {
            (None, Some(conductor)) => {
                files::put_back(&mut draft, engine).await?;
                Box::pin(earlier::start(conductor, deployment, draft)).await?
            }
            (program, _) => {
                let version =
                    Version { deployment: deployment.clone(), program: program.clone().unwrap_or_default() };
                engine.start(&version, draft, served.as_ref()).await?
            }
        };
        let (id, hosting) = match (started, agent.as_ref().zip(engine.conductor())) {
            (Started::Overtaken, _) => continue,
            (Started::Known(id), Some((agent, conductor))) if !conductor.has_journal(&id).await? => {
                let hosting = Box::pin(earlier::attach(conductor, agent, &id)).await?;
                (id, Some(hosting))
            }
            (Started::Known(id) | Started::New(id), _) => (id, None),
        };
        return Ok(RunHandle { agent, hosting, ..RunHandle::new(engine, id) });
    }
}
