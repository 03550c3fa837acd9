//! A run's own span. Those of its model calls and its tools are made by whoever does them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use tokio_util::sync::CancellationToken;

use super::EmbeddedRun;
use crate::Result;
use crate::client::time_at;
use crate::embedded::{Engine, Journal};
use crate::journal::{Fact, Millis, now};
use crate::run::follow::{Follow, Reached};
use crate::run::spans::{describe_end, fail};
use crate::run::stretches::{self, Ended};
use crate::trace::{Scope, Span, stand_in_parent};

pub(super) struct RunSpan {
    span: Span,
    /// When the run was retried or taken over.
    since: Option<Millis>,
}

impl RunSpan {
    /// As a child of the current span.
    pub fn begin(engine: &Engine, agent: &str, session: Option<&str>) -> Option<Self> {
        let span =
            engine.config.tracer.agent(Scope { parent: None, agent, session, began: SystemTime::now() })?;
        Some(Self { span, since: None })
    }

    /// A further span in the trace of a run that is retried or taken over.
    pub async fn resume(engine: &Arc<Engine>, id: &str) -> Option<Self> {
        let tracer = Some(&engine.config.tracer).filter(|tracer| tracer.is_on())?;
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
    pub fn follow(span: Option<Self>, started: Result<EmbeddedRun>) -> Result<EmbeddedRun> {
        let Some(Self { mut span, since }) = span else { return started };
        let run = match started {
            Ok(run) => EmbeddedRun { traced: None, ..run },
            Err(error) => {
                fail(&mut span, &error);
                span.end(SystemTime::now());
                return Err(error);
            }
        };
        span.set_run(&run.id);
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
            let ended = followed.engine.row(&followed.id).await.ok().and_then(|row| row.standing.ended);
            span.end(ended.map_or_else(SystemTime::now, |time| time_at(time + 1).min(SystemTime::now())));
        });
        Ok(EmbeddedRun { traced: Some(traced), ..run })
    }
}

async fn report_parts(run: &EmbeddedRun, parent: &str, since: Option<Millis>) {
    let (row, entries) = match run.engine.read(&run.id, 0).await {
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
        let ended = Ended { id: &run.id, entries: &entries, untraced: &BTreeMap::new() };
        stretches::report(&run.engine.config.tracer, &ended, scope, since.unwrap_or(0));
    }
}
