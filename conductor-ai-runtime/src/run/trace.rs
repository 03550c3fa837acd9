//! A run's own span. Those of its model calls and its tools are made by whoever does them.

use std::time::SystemTime;

use conductor_ai::ModelReply;
use tokio_util::sync::CancellationToken;

use super::follow::{Follow, Reached};
use super::{RunHandle, stretches};
use crate::client::time_at;
use crate::engine::{Engine, Journal};
use crate::journal::{Fact, Millis, now};
use crate::trace::{Scope, Span, kind_of, stand_in_parent};
use crate::{Error, Result, RunResult};

pub(super) struct RunSpan {
    span: Span,
    /// When the run was retried or taken over.
    since: Option<Millis>,
}

impl RunSpan {
    /// As a child of the current span.
    pub fn begin(engine: &Engine, agent: &str, session: Option<&str>) -> Option<Self> {
        let span = engine.site().config.tracer.agent(Scope {
            parent: None,
            agent,
            session,
            began: SystemTime::now(),
        })?;
        Some(Self { span, since: None })
    }

    /// A further span in the trace of a run that is retried or taken over.
    pub async fn resume(engine: &Engine, id: &str) -> Option<Self> {
        let tracer = Some(&engine.site().config.tracer).filter(|tracer| tracer.is_on())?;
        let Journal { row, run, .. } = engine.load(id).await.ok()?;
        let parent = run.root()?.opening.trace.clone().unwrap_or_else(|| stand_in_parent(id));
        let scope = Scope {
            parent: Some(&parent),
            agent: &row.agent,
            session: row.session.as_deref(),
            began: SystemTime::now(),
        };
        Some(Self { span: tracer.agent(scope)?, since: Some(now()) })
    }

    pub fn traceparent(&self) -> String {
        self.span.traceparent()
    }

    /// Keeps it open until the run that has `started` ends, or ends it with the error.
    pub fn follow(span: Option<Self>, started: Result<RunHandle>) -> Result<RunHandle> {
        let Some(Self { mut span, since }) = span else { return started };
        let run = match started {
            Ok(run) => RunHandle { traced: None, ..run },
            Err(error) => {
                fail(&mut span, &error);
                span.end(SystemTime::now());
                return Err(error);
            }
        };
        span.set_run(&run.execution_id);
        let (traced, followed) = (CancellationToken::new(), run.clone());
        let guard = traced.clone().drop_guard();
        tokio::spawn(async move {
            let _done = guard;
            let result = match followed.follow(Follow::ToEnd).await {
                Ok(Reached::End(result)) => result,
                Ok(Reached::Wait(_)) => return,
                Err(error) => Err(error),
            };
            report_parts(&followed, &span.traceparent(), since).await;
            describe_end(&mut span, &result);
            let ended =
                followed.engine.row(&followed.execution_id).await.ok().and_then(|row| row.standing.ended);
            span.end(ended.map_or_else(SystemTime::now, |time| time_at(time + 1).min(SystemTime::now())));
        });
        Ok(RunHandle { traced: Some(traced), ..run })
    }
}

fn describe_end(span: &mut Span, result: &Result<RunResult>) {
    match result {
        Ok(result) => span.set_reply(&ModelReply::new(result.text()), None),
        Err(error) => fail(span, error),
    }
    if let Some(result) = result.as_ref().map_or_else(Error::progress, Some) {
        span.set_usage(result.usage());
    }
}

fn fail(span: &mut Span, error: &Error) {
    span.fail(&error.outcome().map_or_else(|| kind_of(&error.kind()), kind_of), &error.to_string());
}

async fn report_parts(run: &RunHandle, parent: &str, since: Option<Millis>) {
    let (row, _, entries) = match run.engine.read(&run.execution_id).await {
        Ok(read) => read,
        Err(error) => return tracing::warn!(%error, "the trace lacks the run's sub-agents and waits"),
    };
    // A second start with the same idempotency key has only found the run.
    let is_first = matches!(entries.first().map(|entry| &entry.fact), Some(Fact::Opened(opening)) if opening.trace.as_deref() == Some(parent));
    if is_first || since.is_some() {
        let scope = Scope {
            parent: Some(parent),
            agent: &row.agent,
            session: row.session.as_deref(),
            began: time_at(row.started),
        };
        stretches::report(
            &run.engine.site().config.tracer,
            &run.execution_id,
            &entries,
            scope,
            since.unwrap_or(0),
        );
    }
}
