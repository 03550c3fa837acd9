//! What surrounds one attempt: its slot, its credentials, the contexts of user code, and its span.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use conductor_ai::__runtime::{AgentSpec, BoxFuture, ContextParts, Link, Position, Retries, state_of};
use conductor_ai::{HookContext, RunUsage, ToolContext, ToolError};
use metrics::{counter, histogram};
use tokio::sync::watch;

use super::{Code, Slots};
use crate::Config;
use crate::host::body::Connections;
use crate::host::chain::Chain;
use crate::host::failure::{for_model, in_full};
use crate::host::progress::Notes;
use crate::host::{Harness, Kit, Secrets};
use crate::journal::{Bulletin, Failure, Id, Output, Retry};
use crate::machine::{Command, Report, millis};
use crate::trace::{Scope, Span, Tracer, stand_in_parent};

/// What all the steps of one run share.
pub(crate) struct Place {
    pub kit: Arc<Kit>,
    pub config: Arc<Config>,
    pub slots: Arc<Slots>,
    pub code: Arc<Code>,
    pub execution_id: String,
    /// The `traceparent` of its span.
    pub trace: Option<String>,
    pub usage: watch::Receiver<RunUsage>,
    /// Passes on what a step says while it runs.
    pub announce: Box<dyn Fn(Id, Bulletin) + Send + Sync>,
}

impl Place {
    fn task_id(&self, command: &Command) -> String {
        format!("{}:{}", self.execution_id, command.step)
    }
}

pub(in crate::host) struct Scene<'a> {
    pub place: &'a Place,
    pub command: &'a Command,
    pub agent: &'a AgentSpec,
    pub harness: Harness,
    task: String,
    began: Instant,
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
    /// Waits for a slot of `task`. Only the secrets that are `declared` are looked up.
    pub async fn enter(
        place: &'a Place,
        command: &'a Command,
        agent: &'a AgentSpec,
        task: &str,
        declared: &BTreeSet<String>,
    ) -> Self {
        tracing::Span::current().record("task", task).record("task_id", place.task_id(command));
        let (queued, attempt) = (Instant::now(), place.slots.take(task).await);
        histogram!("conductor_ai_task_queue_wait_seconds", "task" => task.to_owned())
            .record(queued.elapsed());
        let secrets =
            declared.iter().filter_map(|name| Some((name.clone(), place.config.secret_named(name)?)));
        let harness = Harness::new(Arc::clone(&place.kit), attempt, secrets.collect());
        Self { place, command, agent, harness, task: task.to_owned(), began: Instant::now() }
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
        let key = self.place.task_id(self.command);
        ContextParts {
            execution_id: self.place.execution_id.clone(),
            session_id: self.command.session.clone(),
            task_id: key.clone(),
            idempotency_key: key,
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

    pub fn counted(&self, report: Report) -> Report {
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
