//! A run's own span, and those of the steps that no traced worker has served.
//!
//! The server makes no spans. So once a run has ended, the process that started it makes them from the record, with the server's times.

use std::sync::Arc;
use std::time::SystemTime;

use conductor_ai::ModelReply;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::patience::patiently;
use super::pulse::until_ended;
use super::reading::conclude;
use super::stretches::{self, Ended};
use crate::client::{Api, Execution, milliseconds, time_at};
use crate::earlier::Earlier;
use crate::protocol::payload::Starter;
use crate::trace::{Scope, Span, Tracer, kind_of, stand_in_parent};
use crate::{Error, Result, RunResult};

/// The span of a run that is about to start or go on.
pub(super) struct RunTrace {
    span: Span,
    steps: Steps,
}

/// That of a run that has. It is shared by the clones of a handle, and a task takes over if they all go.
pub(super) struct OpenTrace {
    trace: Mutex<Option<RunTrace>>,
    executor: Handle,
}

struct Steps {
    api: Api,
    tracer: Tracer,
    run: String,
    session: Option<String>,
    /// Those that ended before this time are another span's.
    since: Option<u64>,
}

impl RunTrace {
    pub fn begin(api: &Api, tracer: &Tracer, agent: &str, session: Option<&str>) -> Option<Self> {
        Self::new(api, tracer, Scope { parent: None, agent, session, began: SystemTime::now() }, None)
    }

    /// A further span in the trace of a run that is retried or taken over. `record` is its workflow's.
    pub fn resume(api: &Api, tracer: &Tracer, record: &Value) -> Option<Self> {
        let parent = Starter::of(&record["input"])
            .trace
            .or_else(|| Some(stand_in_parent(record["workflowId"].as_str()?)));
        let session = record["input"]["session_id"].as_str().filter(|id| !id.is_empty());
        let scope = Scope {
            parent: parent.as_deref(),
            agent: record["workflowName"].as_str()?,
            session,
            began: SystemTime::now(),
        };
        let ended = record["endTime"]
            .as_u64()
            .filter(|_| record["status"] != "RUNNING" && record["status"] != "PAUSED");
        Self::new(api, tracer, scope, Some(ended.map_or(milliseconds(scope.began), |time| time + 1)))
    }

    pub fn traceparent(&self) -> String {
        self.span.traceparent()
    }

    /// Keeps it open until the run with this id has ended, or ends it with the error.
    pub fn of_run(mut self, started: Result<&str, &Error>) -> Option<Arc<OpenTrace>> {
        match started {
            Ok(id) => id.clone_into(&mut self.steps.run),
            Err(error) => {
                fail(&mut self.span, error);
                self.span.end(SystemTime::now());
                return None;
            }
        }
        self.span.set_run(&self.steps.run);
        Some(Arc::new(OpenTrace { trace: Mutex::new(Some(self)), executor: Handle::current() }))
    }

    fn new(api: &Api, tracer: &Tracer, scope: Scope<'_>, since: Option<u64>) -> Option<Self> {
        let (span, session) = (tracer.agent(scope)?, scope.session.map(str::to_owned));
        Some(Self {
            span,
            steps: Steps { api: api.clone(), tracer: tracer.clone(), run: String::new(), session, since },
        })
    }

    async fn finish(mut self, execution: &Execution, result: &Result<RunResult>) {
        let parent = self.traceparent();
        // A second start with the same idempotency key has only found the run.
        let is_first = Starter::of(&execution.input).trace.is_none_or(|trace| trace == parent);
        if (is_first || self.steps.since.is_some())
            && let Err(error) = Box::pin(self.steps.report(execution, &parent)).await
        {
            tracing::warn!(%error, "the trace lacks some of the steps that the server has run");
        }
        describe_end(&mut self.span, result);
        self.span.end(
            execution
                .end_time
                .filter(|_| is_first || self.steps.since.is_some())
                .map_or_else(SystemTime::now, time_at),
        );
    }
}

pub(super) fn describe_end(span: &mut Span, result: &Result<RunResult>) {
    match result {
        Ok(result) => span.set_reply(&ModelReply::new(result.text()), None),
        Err(error) => fail(span, error),
    }
    if let Some(result) = result.as_ref().map_or_else(Error::progress, Some) {
        span.set_usage(result.usage());
    }
}

pub(super) fn fail(span: &mut Span, error: &Error) {
    span.fail(&error.outcome().map_or_else(|| kind_of(&error.kind()), kind_of), &error.to_string());
}

impl OpenTrace {
    /// For when the run has ended. Once it returns, all the spans have been handed over.
    pub async fn finish(&self, execution: &Execution, result: &Result<RunResult>) {
        let mut open = self.trace.lock().await;
        if let Some(trace) = open.take() {
            trace.finish(execution, result).await;
        }
    }
}

impl Drop for OpenTrace {
    fn drop(&mut self) {
        let Some(trace) = self.trace.get_mut().take() else { return };
        self.executor.spawn(async move {
            let (api, id) = (trace.steps.api.clone(), trace.steps.run.clone());
            until_ended(api.clone(), id.clone()).await;
            if let Ok(execution) = patiently(|| api.execution(&id)).await {
                trace.finish(&execution, &Box::pin(conclude(&api, &id, &execution)).await).await;
            }
        });
    }
}

impl Steps {
    async fn report(&self, execution: &Execution, parent: &str) -> Result<()> {
        let Earlier { entries, untraced, .. } =
            Earlier::timed(&self.api, execution, self.tracer.has_content, self.since.is_some()).await?;
        let (agent, session) = (&execution.agent_name, self.session.as_deref());
        let scope = Scope { parent: Some(parent), agent, session, began: SystemTime::now() };
        let ended = Ended { id: &self.run, entries: &entries, untraced: &untraced };
        // A task that has not ended has the time 0.
        stretches::report(&self.tracer, &ended, scope, self.since.unwrap_or(1));
        Ok(())
    }
}
