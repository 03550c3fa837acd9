//! The steps of a run as tasks on the server, each in an execution of its own.

mod agent;
mod http;
mod mcp;
mod model;
mod remote;
mod ticket;
mod tools;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use conductor_ai::__runtime::{AgentSpec, ModelSpec, SetupFault, ToolSpec};
use conductor_ai::provider::{Request, Response};
use conductor_ai::{Secret, ToolCall, ToolError, ToolResult};
use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};

pub(super) use self::agent::IS_AGENT;
pub(crate) use self::model::failure_of_model;
use self::remote::Remote;
use self::ticket::Ticket;
use super::book::Book;
use super::dialect::{preview, shown};
use super::errand::{STEP, correlation};
use super::herald::Herald;
use super::root::object;
use super::{Conductor, files};
use crate::client::{Api, TaskRecord, TaskStatus, patiently};
use crate::engine::Journal;
use crate::files::{File, Source};
use crate::host::{self, Admission, Doer, Place, Server, Venue};
use crate::journal::{Bulletin, Changes, Delegated, Output};
use crate::machine::{Command, Report};
use crate::model::failure::Failure;
use crate::{Error, Result};

/// The task that brings the secrets of a step which the server does, so that they can be masked in its reply.
const SECRETS: &str = "conductor_ai_secrets";

/// One attempt at a step.
pub(super) struct Visit {
    remote: Remote,
    herald: Arc<Herald>,
    ticket: Mutex<Option<Ticket>>,
}

/// The name of a task of the run that waits for another program's worker.
pub(super) async fn untaken(api: &Api, journal: &Journal) -> Option<String> {
    let open: Vec<_> =
        journal.run.steps.keys().map(|step| correlation(&journal.row.unique(), *step)).collect();
    for errand in api.correlated(STEP, &open).await.ok()?.iter().filter(|errand| !errand.status.has_ended()) {
        let is_queued = |task: &TaskRecord| {
            task.status == TaskStatus::Scheduled && task.task_type.contains(char::is_lowercase)
        };
        if let Some(task) = api.open_tasks(&errand.id).await.ok()?.into_iter().find(is_queued) {
            return Some(task.task_type);
        }
    }
    None
}

/// For what the server refuses, however often it is asked.
fn refused(error: &Error) -> ToolError {
    SetupFault::new(error.to_string()).into()
}

impl Visit {
    /// So many attempts have failed before this one. If it `is_inherited`, an earlier driver may have begun it.
    pub fn new(
        engine: Arc<Conductor>,
        book: Arc<Book>,
        herald: Arc<Herald>,
        command: &Command,
        attempt: usize,
        is_inherited: bool,
    ) -> Self {
        let (step, session, state) = (command.step, command.session.clone(), command.state.clone());
        Self {
            remote: Remote { engine, book, step, attempt, is_inherited, session, state },
            herald,
            ticket: Mutex::default(),
        }
    }

    pub async fn perform(&self, place: &Place, command: Command) -> Report {
        let report = host::perform(place, self, command).await;
        let outcome = match &report {
            Ok(Output::Returned(ToolResult::Value(result), _)) => {
                Ok(object(json!({"result": shown(result)})))
            }
            Ok(_) => Ok(Map::new()),
            Err(failure) => Err(preview(&failure.message)),
        };
        // Only the page counts, so that is written meanwhile.
        if let Some(ticket) = crate::lock(&self.ticket).take() {
            self.remote.book.closing.spawn(ticket.close(outcome));
        }
        report
    }

    async fn close_ticket(&self, outcome: Result<Map<String, Value>, String>) {
        let ticket = crate::lock(&self.ticket).take();
        if let Some(ticket) = ticket {
            ticket.close(outcome).await;
        }
    }

    async fn open_ticket(&self, errand: &host::Errand) -> Result<Admission> {
        let Remote { engine, book, step, .. } = &self.remote;
        let is_stored = |name: &&String| !engine.site.config.resolvers.contains_key(*name);
        let declared: BTreeSet<String> = errand.declared.iter().filter(is_stored).cloned().collect();
        self.close_ticket(Ok(Map::new())).await;
        if errand.doer != Doer::User && declared.is_empty() {
            return Ok(Admission::default());
        }
        self.remote.end_inherited_tickets().await?;
        let (name, arguments) = match errand.doer {
            Doer::Server => (SECRETS, None),
            _ => (&*errand.task, errand.arguments.as_ref().map(shown)),
        };
        let mut inputs = arguments.filter(Value::is_object).unwrap_or(json!({}));
        inputs["_agent_run"] = json!(book.row.id);
        let correlation = correlation(&book.unique, *step);
        let opening = || Ticket::open(&engine.api, &correlation, name, inputs.clone(), &declared);
        let (ticket, secrets) = patiently(opening).await?;
        let secrets = secrets.into_iter().map(|(name, value)| (name, Secret::new(value))).collect();
        let task_id = Some(crate::lock(&self.ticket).insert(ticket).task_id.clone());
        if errand.doer == Doer::Server {
            self.close_ticket(Ok(Map::new())).await;
        }
        Ok(Admission { task_id, secrets })
    }
}

impl Source for Visit {
    fn file<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>>> {
        self.remote.engine.file(key)
    }
}

impl Venue for Visit {
    fn keep(&self, file: File) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move { files::keep(&self.remote.engine.api, &self.remote.book.unique, &file).await })
    }

    fn announce(&self, bulletin: Bulletin) {
        self.herald.announce(self.remote.step, bulletin);
    }

    fn admit<'a>(&'a self, errand: &'a host::Errand) -> BoxFuture<'a, Result<Admission, ToolError>> {
        Box::pin(async { self.open_ticket(errand).await.map_err(|error| refused(&error)) })
    }

    fn server(&self) -> Option<&dyn Server> {
        Some(&self.remote)
    }
}

impl Server for Remote {
    fn call<'a>(
        &'a self,
        agent: &'a AgentSpec,
        tool: &'a ToolSpec,
        call: ToolCall,
    ) -> BoxFuture<'a, Result<(Value, Changes), ToolError>> {
        Box::pin(tools::call(self, agent, tool, call))
    }

    fn list_tools<'a>(&'a self, tool: &'a ToolSpec) -> BoxFuture<'a, Result<Value, ToolError>> {
        Box::pin(mcp::list(self, tool))
    }

    fn judge<'a>(&'a self, guardrail: &'a str, text: String) -> BoxFuture<'a, Result<Value, ToolError>> {
        Box::pin(tools::judge(self, guardrail, text))
    }

    fn ask<'a>(
        &'a self,
        model: &'a ModelSpec,
        request: Request,
        timeout: Duration,
    ) -> BoxFuture<'a, Result<Response, Failure>> {
        Box::pin(model::ask(self, model, request, timeout))
    }

    fn delegate<'a>(
        &'a self,
        agent: &'a str,
        prompt: String,
        media: Vec<String>,
    ) -> BoxFuture<'a, Result<Delegated, ToolError>> {
        Box::pin(agent::delegate(self, agent, prompt, media))
    }
}
