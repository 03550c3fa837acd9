//! What surrounds one attempt: its slot, its credentials, the contexts of user code, and its span.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use conductor_ai::__runtime::{AgentSpec, BoxFuture, ContextParts, Link, Position, Retries, state_of};
use conductor_ai::{HookContext, RunUsage, ToolContext, ToolError, ToolResult};
use metrics::{counter, histogram};
use tokio::sync::watch;

use super::{Code, Doer, Errand, Server, Slots, Venue};
use crate::host::body::Connections;
use crate::host::chain::Chain;
use crate::host::failure::{for_model, in_full};
use crate::host::progress::Notes;
use crate::host::{Body, Harness, Kit, Secrets};
use crate::journal::{Bulletin, Failure, Id, Output, Retry};
use crate::machine::{Command, Report, millis};
use crate::protocol::nonce;
use crate::trace::{Scope, Span, Tracer, stand_in_parent};
use crate::worker::Attempt;

/// What all the steps of one run share.
pub(crate) struct Place {
    pub kit: Arc<Kit>,
    pub slots: Arc<Slots>,
    pub code: Arc<Code>,
    pub execution_id: String,
    /// Tells it from any other run that has had that id.
    pub nonce: Option<String>,
    /// See [`key_of`](crate::files::key_of).
    pub scope: String,
    /// The `traceparent` of its span.
    pub trace: Option<String>,
    pub usage: watch::Receiver<RunUsage>,
    /// By each step of a flow whose attempt is about to begin.
    pub bodies: Mutex<HashMap<Id, Body>>,
}

impl Place {
    /// The same for each attempt at the step.
    pub fn key_of(&self, command: &Command) -> String {
        let ending = self.nonce.as_ref().map(|nonce| format!(":{nonce}")).unwrap_or_default();
        format!("{}:{}{ending}", self.execution_id, command.key)
    }
}

/// Where an attempt takes place.
#[derive(Clone, Copy)]
pub(in crate::host) struct Setting<'a> {
    pub place: &'a Place,
    pub venue: &'a dyn Venue,
    pub command: &'a Command,
    pub agent: &'a AgentSpec,
}

pub(in crate::host) struct Scene<'a> {
    pub place: &'a Place,
    pub venue: &'a dyn Venue,
    pub command: &'a Command,
    pub agent: &'a AgentSpec,
    pub harness: Harness,
    task: String,
    task_id: String,
    began: Instant,
}

/// That of a step which no further attempt would help.
pub(in crate::host) fn lasting(error: &ToolError, task: &str) -> Box<Failure> {
    let mask = crate::mask::Mask::new(std::iter::empty::<(&String, &str)>());
    Box::new(Failure {
        message: in_full(error, &mask),
        for_model: for_model(error, task, &mask),
        ..Failure::default()
    })
}

#[derive(Debug)]
struct RunLink {
    usage: watch::Receiver<RunUsage>,
    notes: Option<Notes>,
}

impl Link for RunLink {
    fn usage(&self) -> BoxFuture<Result<RunUsage, ToolError>> {
        Box::pin(std::future::ready(Ok(*self.usage.borrow())))
    }

    fn progress(&self, text: String) {
        if let Some(notes) = &self.notes {
            notes.add(text);
        }
    }
}

impl<'a> Scene<'a> {
    /// Waits for a slot, unless the server or a flow does the work, and for the engine to admit the `errand`.
    pub async fn enter(setting: Setting<'a>, errand: Errand) -> Result<Self, Box<Failure>> {
        let (Setting { place, venue, command, agent }, queued) = (setting, Instant::now());
        let attempt = if matches!(errand.doer, Doer::Server | Doer::Flow) {
            Attempt::without_slot()
        } else {
            place.slots.take(&errand.task).await
        };
        let admission = venue.admit(&errand).await.map_err(|error| lasting(&error, &errand.task))?;
        let (task, task_id) = (errand.task, admission.task_id.unwrap_or_else(|| place.key_of(command)));
        tracing::Span::current().record("task", &*task).record("task_id", &*task_id);
        histogram!("conductor_ai_task_queue_wait_seconds", "task" => task.clone()).record(queued.elapsed());
        let harness = Harness::new(Arc::clone(&place.kit), attempt, admission.secrets);
        Ok(Self { place, venue, command, agent, harness, task, task_id, began: Instant::now() })
    }

    pub fn server(&self) -> Result<&'a dyn Server, ToolError> {
        self.venue.server().ok_or_else(|| super::lacks("a Conductor server"))
    }

    /// With the `declared` credentials, all of them and no others.
    pub async fn context(
        &self,
        declared: &BTreeSet<String>,
        notes: Option<Notes>,
    ) -> Result<ToolContext, ToolError> {
        Ok(self.context_with(self.harness.credentials(declared, &|| self.bare_context()).await?, notes))
    }

    /// For a resolver.
    pub fn bare_context(&self) -> ToolContext {
        self.context_with(Secrets::new(), None)
    }

    pub async fn hook_context(&self) -> Result<HookContext, ToolError> {
        self.context(&self.agent.credentials, None).await.map(Into::into)
    }

    pub async fn chain(&self, position: Position) -> Result<Chain<'_>, ToolError> {
        Ok(Chain { harness: &self.harness, ctx: self.hook_context().await?, position })
    }

    fn context_with(&self, credentials: Secrets, notes: Option<Notes>) -> ToolContext {
        ContextParts {
            execution_id: self.place.execution_id.clone(),
            session_id: self.command.session.clone(),
            incarnation: self.place.nonce.as_deref().map(nonce::read),
            task_id: self.task_id.clone(),
            idempotency_key: self.place.key_of(self.command),
            failed_attempts: self.command.failures,
            credentials,
            state: state_of(self.command.state.clone()),
            values: self.place.kit.values.clone(),
            cancellation: self.harness.attempt.cancellation.clone(),
            link: Some(Arc::new(RunLink { usage: self.place.usage.clone(), notes })),
            ..ContextParts::default()
        }
        .into_context()
    }

    pub(super) fn connections(&self, tool: &str) -> Arc<Connections> {
        let mut all = crate::lock(&self.place.code.connections);
        Arc::clone(all.entry((self.command.path.clone(), tool.to_owned())).or_default())
    }

    pub fn span(&self, begin: impl FnOnce(&Tracer, Scope<'_>) -> Option<Span>) -> Option<Span> {
        let (Place { kit, trace, execution_id, .. }, session) = (self.place, self.command.session.as_deref());
        let tracer = Some(&kit.tracer).filter(|tracer| tracer.is_on())?;
        let parent = trace.clone().unwrap_or_else(|| stand_in_parent(execution_id));
        let mut span = begin(
            tracer,
            Scope { parent: Some(&parent), agent: &self.agent.name, session, began: SystemTime::now() },
        )?;
        span.set_run(execution_id);
        Some(span)
    }

    /// Passes on the `notes` that user code makes during its `work`.
    pub async fn announcing<T>(&self, notes: &Notes, work: impl Future<Output = T>) -> T {
        let announce = |notes: Vec<(u64, String)>| {
            for (number, text) in notes {
                self.venue.announce(Bulletin::Progress(number, text));
            }
            std::future::ready(())
        };
        notes.sent_during(&self.harness, announce, work).await
    }

    /// That of a tool's call or a flow's step, whose `span` it ends.
    pub fn report_call(
        &self,
        result: Result<Output, ToolError>,
        retries: Retries,
        span: Option<Span>,
    ) -> Report {
        let report = self.report(result, retries);
        if let Some(mut span) = span {
            match &report {
                Ok(Output::Returned(result, _)) => span.set_result(result),
                Ok(_) => {}
                Err(failure) => span.set_result(&ToolResult::Error(failure.message.clone())),
            }
            span.end(SystemTime::now());
        }
        report
    }

    pub fn report(&self, result: Result<Output, ToolError>, retries: Retries) -> Report {
        self.counted(result.map_err(|error| self.failure(&error, retries, self.command.failures)))
    }

    /// After so many `earlier` ones.
    pub fn failure(&self, error: &ToolError, retries: Retries, earlier: u32) -> Box<Failure> {
        let mask = self.harness.mask();
        let pause = retries.delay_after(earlier.saturating_add(1)).filter(|_| !error.is_terminal());
        Box::new(Failure {
            message: in_full(error, &mask),
            for_model: if pause.is_some() { String::new() } else { for_model(error, &self.task, &mask) },
            is_fatal: error.is_fatal(),
            retry: pause.map(|pause| Retry { pause: millis(pause), ..Retry::default() }),
            ..Failure::default()
        })
    }

    pub fn counted<T>(&self, report: Result<T, Box<Failure>>) -> Result<T, Box<Failure>> {
        let outcome = match &report {
            Ok(_) => "completed",
            Err(failure) if failure.retry.is_some() => "retried",
            Err(_) => {
                tracing::warn!("the task failed; the reason is in its run's journal");
                "failed"
            }
        };
        counter!("conductor_ai_tasks_total", "task" => self.task.clone(), "outcome" => outcome).increment(1);
        histogram!("conductor_ai_task_duration_seconds", "task" => self.task.clone())
            .record(self.began.elapsed());
        report
    }
}
