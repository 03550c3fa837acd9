//! Turns tools, callbacks and guardrails into what a worker serves.

mod body;
mod budget;
mod calls;
mod chain;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "sandbox")]
mod code;
mod condition;
mod context;
mod failure;
mod fitness;
mod guardrail;
mod harness;
mod hook;
mod http;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(feature = "models")]
mod model;
mod on_demand;
#[cfg(feature = "embedded")]
mod perform;
mod progress;
#[cfg(feature = "models")]
mod scripted;
mod sequence;
mod team;
mod tool;
mod video;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use conductor_ai::__runtime::{
    BoxFuture, Duty, ModelSpec, Retries, SetupFault, ToolKind, Values, missing_credential, model_chain,
    tool_spec, unset_credential,
};
use conductor_ai::{CredentialError, Secret, ToolDef, ToolError};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

#[cfg(feature = "mcp-server")]
pub(crate) use self::failure::for_model;
use self::harness::Harness;
#[cfg(feature = "replay")]
pub(crate) use self::model::stand_in::{Asked, Said, StandIn};
#[cfg(feature = "embedded")]
pub(crate) use self::perform::{Code, Place, Slots, perform};
use crate::client::{Api, Task};
use crate::config::Resolvers;
use crate::protocol::leg::{Leg, agent_of};
use crate::protocol::meter::Meter;
use crate::protocol::payload::output;
use crate::protocol::record::Origin;
use crate::protocol::sealed::unseal;
use crate::trace::{Scope, Span, Tracer, stand_in_parent};
use crate::worker::{Attempt, Handler, Report};
use crate::{Config, Error};

/// In a task's output: how many attempts have failed. The server sends it back with the next.
const FAILED_ATTEMPTS: &str = "_agent_failed_attempts";

/// The credentials that a call declares, by name.
type Secrets = BTreeMap<String, Secret>;
type Output = Map<String, Value>;

/// What all the handlers of one runtime share.
pub(crate) struct Kit {
    values: Values,
    api: Api,
    tracer: Tracer,
    resolvers: Resolvers,
    /// The error for a credential that the engine lacks.
    missing: fn(&str) -> CredentialError,
    meter: Meter,
    #[cfg(feature = "models")]
    providers: Arc<crate::model::Providers>,
    #[cfg(feature = "models")]
    conversations: std::sync::Mutex<model::Cache>,
    #[cfg(feature = "models")]
    scripted: scripted::Scripted,
    #[cfg(feature = "replay")]
    pub stand_in: Option<StandIn>,
}

impl Kit {
    pub fn new(api: Api, config: &Config) -> Self {
        Self {
            values: config.values.clone(),
            api,
            tracer: config.tracer.clone(),
            resolvers: config.resolvers.clone(),
            missing: if config.is_embedded() { unset_credential } else { missing_credential },
            meter: Meter::default(),
            #[cfg(feature = "models")]
            providers: Arc::new(crate::model::Providers::new(config.model_http_client.clone())),
            #[cfg(feature = "models")]
            conversations: std::sync::Mutex::default(),
            #[cfg(feature = "models")]
            scripted: scripted::Scripted::default(),
            #[cfg(feature = "replay")]
            stand_in: None,
        }
    }
}

/// The handler of one task name.
pub(crate) struct Host {
    duty: Duty,
    kit: Arc<Kit>,
    connections: body::Connections,
}

/// Fails if this process lacks a key or a feature that `duty` needs.
pub(crate) async fn check(duty: &Duty, kit: &Kit) -> crate::Result<()> {
    match duty {
        Duty::Model { model, .. } => {
            for model in model_chain(model) {
                check_model(model, kit).await?;
            }
            Ok(())
        }
        Duty::Tool(tool) => check_sandbox(tool).map_err(Error::invalid),
        Duty::OnDemand(tools) => tools.iter().try_for_each(check_sandbox).map_err(Error::invalid),
        _ => Ok(()),
    }
}

fn check_sandbox(tool: &ToolDef) -> Result<(), String> {
    let ToolKind::Code(code) = &tool_spec(tool).kind else { return Ok(()) };
    #[cfg(feature = "sandbox")]
    let check = crate::sandbox::check;
    #[cfg(not(feature = "sandbox"))]
    let check = |_| Err("it needs the `sandbox` feature of conductor-ai-runtime");
    check(&code.sandbox).map_err(|problem| format!("the tool `{}` cannot be run: {problem}", tool.name()))
}

#[cfg_attr(
    not(feature = "models"),
    expect(unused_variables, clippy::unused_async, reason = "it only refuses")
)]
async fn check_model(model: &ModelSpec, kit: &Kit) -> crate::Result<()> {
    #[cfg(feature = "models")]
    let checked = crate::model::check(&*kit.scripted.in_place_of(model, &kit.api).await?);
    #[cfg(not(feature = "models"))]
    let checked = Err("it needs the `models` feature of conductor-ai-runtime");
    let other_way =
        if model.is_plain() { ". To have the server call it, write `Model::server(..)`" } else { "" };
    checked.map_err(|problem| {
        Error::invalid(format!("the hosted model `{}` cannot be called: {problem}{other_way}", model.name))
    })
}

impl Host {
    pub fn new(duty: Duty, kit: Arc<Kit>) -> Self {
        Self { duty, kit, connections: body::Connections::default() }
    }
}

/// One attempt at one task.
struct Visit<'a> {
    task: &'a Task,
    harness: Harness,
    host: &'a Host,
    failed_attempts: u32,
    /// Set once the task is found to be for another replica.
    lack: OnceLock<String>,
}

impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        self.duty == other.duty
    }
}

impl Handler for Host {
    fn handle(self: Arc<Self>, task: Arc<Task>, attempt: Attempt) -> BoxFuture<Report> {
        Box::pin(async move {
            let failed_attempts =
                task.output_data.get(FAILED_ATTEMPTS).and_then(Value::as_u64).and_then(|n| n.try_into().ok());
            let failed_attempts = failed_attempts.unwrap_or(0);
            let delivered =
                task.runtime_metadata.iter().map(|(name, value)| (name.clone(), Secret::new(value)));
            let harness = Harness::new(Arc::clone(&self.kit), attempt, delivered.collect());
            let visit = Visit { task: &task, harness, host: &self, failed_attempts, lack: OnceLock::new() };
            let mut report = visit.serve().await;
            if let Report::Done(output) | Report::Failed { output, .. } = &mut report {
                make_storable(&self.kit.api, output).await;
            }
            visit.handing_back().unwrap_or(report)
        })
    }
}

/// The client sees to a NUL in plain text, but not to one that is sealed.
async fn make_storable(api: &Api, given: &mut Output) {
    for key in [output::RECORD, output::MESSAGES, output::OUTCOME, output::HELD, output::COMPACTED] {
        let sealed = match given.get_mut(key) {
            Some(Value::Array(parts)) => parts.first_mut(),
            other => other,
        };
        if let Some(Value::String(sealed)) = sealed
            && let Cow::Owned(storable) = api.storable(sealed).await
        {
            *sealed = storable;
        }
    }
}

impl Visit<'_> {
    async fn serve(&self) -> Report {
        let input = self.host.kit.api.input_of(self.task).await.map_err(|error| of_server(&error));
        let input = match input.and_then(|input| self.check_demands(&input).map(|()| input)) {
            Ok(input) => input,
            Err(error) => return self.report(Err(error), Retries::default()),
        };
        let result = match &self.host.duty {
            Duty::Tool(tool) => return tool::serve(self, tool_spec(tool), input).await,
            Duty::OnDemand(tools) => return Box::pin(on_demand::serve(self, tools, input)).await,
            Duty::FinishVideo => return video::finish(&self.host.kit.api, self.task).await,
            Duty::Hook { position, hooks, tools, until } => {
                Box::pin(hook::serve(self, *position, hooks, tools, until.as_ref(), input)).await
            }
            Duty::Budget => match Box::pin(budget::serve(self, input)).await {
                Ok(report) => return report,
                Err(error) => Err(error),
            },
            Duty::Guardrail(guardrail) => Box::pin(guardrail::serve(self, guardrail, input)).await,
            Duty::Instructions(make) => Box::pin(hook::instructions(self, make, input)).await,
            Duty::Condition { test, purpose } => Box::pin(team::condition(self, test, purpose, input)).await,
            Duty::Router { route, members } => Box::pin(team::route(self, route, members, input)).await,
            #[cfg(feature = "models")]
            Duty::Model { model, hooks, on_demand } => {
                match Box::pin(model::serve(self, model, hooks, on_demand, input)).await {
                    Ok(report) => return report,
                    Err(error) => Err(error),
                }
            }
            #[cfg(not(feature = "models"))]
            Duty::Model { .. } => Err("this worker has no `models` feature".into()),
            Duty::External => Err(ToolError::terminal("another process serves this task")),
        };
        self.report(result, Retries::default())
    }

    /// Begins a span in the trace of the task's run. A task that has no `origin` is left to whoever started the run.
    fn span(
        &self,
        origin: Option<&Origin>,
        session: Option<&str>,
        begin: impl FnOnce(&Tracer, Scope<'_>) -> Option<Span>,
    ) -> Option<Span> {
        let tracer = &self.host.kit.tracer;
        let origin = origin.filter(|_| tracer.is_on())?;
        let parent = origin.trace.clone().unwrap_or_else(|| stand_in_parent(&origin.root));
        let agent = agent_of(&self.task.workflow_type);
        let mut span =
            begin(tracer, Scope { parent: Some(&parent), agent, session, began: SystemTime::now() })?;
        span.set_run(&origin.root);
        Some(span)
    }

    /// Has the server look at a run whose time is up. It looks at one that has gone on in a leg only every 30 s.
    async fn mind_timeout(&self, leg: Option<&Leg>) {
        if let Some(leg) = leg.filter(|leg| leg.is_overdue) {
            Box::pin(self.host.kit.api.prod(&leg.run)).await;
        }
    }
}

fn entry(key: &str, value: impl Into<Value>) -> Output {
    [(key.to_owned(), value.into())].into_iter().collect()
}

fn open<T: DeserializeOwned>(sealed: &str) -> Result<T, ToolError> {
    unseal(sealed).map_err(|_| unreadable())
}

fn of_server(error: &crate::Error) -> ToolError {
    if error.is_retryable() { error.to_string().into() } else { ToolError::terminal(error.to_string()) }
}

fn unreadable() -> ToolError {
    SetupFault::new(
        "the task's input is not from a workflow that conductor-ai deployed; deploy the agent with this runtime",
    ).into()
}
