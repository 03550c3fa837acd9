//! Serves the tasks that a workflow without a journal hands to workers, and other programs' calls to our tools.

mod budget;
mod calls;
mod condition;
mod context;
mod fitness;
mod guardrail;
mod hook;
mod model;
mod on_demand;
mod sequence;
mod team;
mod tool;
mod video;

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use conductor_ai::__runtime::{BoxFuture, Duty, Retries, SetupFault, ToolKind, tool_spec};
use conductor_ai::{Secret, ToolError};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::client::{Api, Task};
use crate::host::body::Connections;
use crate::host::failure::{for_model, in_full};
use crate::host::{Harness, Kit};
use crate::protocol::sealed::unseal;
use crate::run::earlier::protocol::leg::{Leg, agent_of};
use crate::run::earlier::protocol::meter::Meter;
use crate::run::earlier::protocol::payload::output;
use crate::run::earlier::protocol::record::Origin;
use crate::run::earlier::protocol::step::is_call;
use crate::trace::{Scope, Span, Tracer, stand_in_parent};
use crate::worker::{Attempt, Handler, Report};

/// In a task's output: how many attempts have failed. The server sends it back with the next.
const FAILED_ATTEMPTS: &str = "_agent_failed_attempts";

type Output = Map<String, Value>;

/// What the handlers of one agent share.
pub(super) struct Desk {
    kit: Arc<Kit>,
    api: Api,
    meter: Meter,
    conversations: Mutex<model::Cache>,
}

/// The handler of one task name.
pub(super) struct Host {
    duty: Duty,
    desk: Arc<Desk>,
    connections: Connections,
}

impl Desk {
    pub fn new(kit: &Arc<Kit>, api: &Api) -> Arc<Self> {
        Arc::new(Self {
            kit: Arc::clone(kit),
            api: api.clone(),
            meter: Meter::default(),
            conversations: Mutex::default(),
        })
    }
}

impl Host {
    pub fn new(duty: Duty, desk: &Arc<Desk>) -> Self {
        Self { duty, desk: Arc::clone(desk), connections: Connections::default() }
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

impl Handler for Host {
    fn is_same_as(&self, other: &dyn std::any::Any) -> Option<bool> {
        Some(other.downcast_ref::<Self>().is_some_and(|other| self.duty == other.duty))
    }

    fn handle(self: Arc<Self>, task: Arc<Task>, attempt: Attempt) -> BoxFuture<Report> {
        Box::pin(async move {
            let failed_attempts =
                task.output_data.get(FAILED_ATTEMPTS).and_then(Value::as_u64).and_then(|n| n.try_into().ok());
            let failed_attempts = failed_attempts.unwrap_or(0);
            let delivered =
                task.runtime_metadata.iter().map(|(name, value)| (name.clone(), Secret::new(value)));
            let harness = Harness::new(Arc::clone(&self.desk.kit), attempt, delivered.collect());
            let visit = Visit { task: &task, harness, host: &self, failed_attempts, lack: OnceLock::new() };
            let mut report = visit.serve().await;
            if let Report::Done(output) | Report::Failed { output, .. } = &mut report {
                make_storable(&self.desk.api, output).await;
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
        let input = self.host.desk.api.input_of(self.task).await.map_err(|error| of_server(&error));
        let input = match input.and_then(|input| self.check_demands(&input).map(|()| input)) {
            Ok(input) => input,
            Err(error) => return self.report(Err(error), Retries::default()),
        };
        let result = match &self.host.duty {
            Duty::Tool(tool) => return tool::serve(self, tool_spec(tool), input).await,
            Duty::OnDemand(tools) => return Box::pin(on_demand::serve(self, tools, input)).await,
            Duty::FinishVideo => return video::finish(&self.host.desk.api, self.task).await,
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
            Duty::Model { model, hooks, on_demand } => {
                match Box::pin(model::serve(self, model, hooks, on_demand, input)).await {
                    Ok(report) => return report,
                    Err(error) => Err(error),
                }
            }
            Duty::External | Duty::Flow => Err(ToolError::terminal("another process serves this task")),
        };
        self.report(result, Retries::default())
    }

    fn report(&self, result: Result<Output, ToolError>, retries: Retries) -> Report {
        let error = match result {
            Ok(output) => return Report::Done(output),
            Err(error) => error,
        };
        let (mask, failed) = (self.harness.mask(), self.failed_attempts.saturating_add(1));
        let whole = in_full(&error, &mask);
        if let Some(delay) = retries.delay_after(failed).filter(|_| !error.is_terminal()) {
            return Report::Retry { output: entry(FAILED_ATTEMPTS, failed), reason: whole, delay };
        }
        let told = for_model(&error, &self.task.reference_task_name, &mask);
        // A model is given the output of a call that has failed. Any other task fails its run: the caller is given the
        // output, and the model of an agent that has this one as a tool is given the reason.
        let (given, reason) = if self.is_call() { (told, whole) } else { (whole, told) };
        Report::Failed { output: entry("error", given), reason }
    }

    /// In the server's own workflow a call may have any reference. An MCP server's task also lists its tools.
    fn is_call(&self) -> bool {
        is_call(&self.task.reference_task_name)
            || matches!(&self.host.duty, Duty::Tool(tool) if !matches!(tool_spec(tool).kind, ToolKind::Mcp(_)))
    }

    /// Begins a span in the trace of the task's run. A task that has no `origin` is left to whoever started the run.
    fn span(
        &self,
        origin: Option<&Origin>,
        session: Option<&str>,
        begin: impl FnOnce(&Tracer, Scope<'_>) -> Option<Span>,
    ) -> Option<Span> {
        let tracer = &self.host.desk.kit.tracer;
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
            Box::pin(self.host.desk.api.prod(&leg.run)).await;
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
