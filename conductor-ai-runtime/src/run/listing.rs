//! Finding runs. A server's index narrows the search, and each run's own record decides.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::earlier::EarlierRun;
use super::{AgentClient, RunQuery, RunSummary};
use crate::client::{Api, Found, JOURNAL, PAGE_SIZE, Record, Search, WorkflowStatus, time_at};
use crate::engine::Engine;
use crate::engine::conductor::keys::domain_of;
use crate::engine::conductor::{Conductor, has_journal};
use crate::error::if_found;
use crate::protocol::payload::Starter;
use crate::{Error, ErrorKind, Outcome, Result, Status};

const PARALLEL_READS: usize = 8;

/// Goes back in time, so that runs which start, end or are deleted meanwhile shift no page.
struct Pages {
    search: Search,
    /// Those that have been listed of the runs that started in the last millisecond of the search.
    seen: HashSet<String>,
    skipped: usize,
    is_first: bool,
}

impl AgentClient {
    /// The runs that match, newest first. They are fetched in pages, as the stream is read.
    ///
    /// The runs of members and of agents that are tools are part of their own run, and are not listed.
    ///
    /// ```no_run
    /// use conductor_ai_runtime::{OutcomeKind, RunQuery};
    /// use futures_util::TryStreamExt;
    ///
    /// # async fn example(client: conductor_ai_runtime::AgentClient) -> conductor_ai_runtime::Result<()> {
    /// let mut failed = client.runs(RunQuery::agent("support").domain("prod").outcome(OutcomeKind::Failed));
    /// while let Some(run) = failed.try_next().await? {
    ///     client.handle(&run.execution_id).retry().await?;
    /// }
    /// # Ok(()) }
    /// ```
    pub fn runs(&self, query: RunQuery) -> impl Stream<Item = Result<RunSummary>> + Send + Unpin + use<> {
        match &self.engine {
            Engine::Conductor(conductor) => on_server(Arc::clone(conductor), query),
            #[cfg(feature = "embedded")]
            Engine::Embedded(embedded) => in_file(Arc::clone(embedded), query),
        }
    }
}

#[cfg(feature = "embedded")]
pub(super) fn summary_of(row: crate::engine::RunRow) -> RunSummary {
    RunSummary {
        execution_id: row.id,
        agent: row.agent,
        version: row.version,
        domain: Some(row.domain).filter(|domain| !domain.is_empty()),
        session_id: row.session.filter(|id| !id.is_empty()),
        conversation: Some(row.conversation).filter(|id| !id.is_empty()),
        status: row.standing.status,
        outcome: row.standing.outcome,
        started: time_at(row.started),
        ended: row.standing.ended.map(time_at),
    }
}

#[cfg(feature = "embedded")]
fn in_file(
    engine: Arc<crate::engine::embedded::Embedded>,
    query: RunQuery,
) -> BoxStream<'static, Result<RunSummary>> {
    const PAGE_SIZE: usize = 100;
    let filter = query.to_filter();
    let pages = stream::try_unfold(Some(i64::MAX), move |below| {
        let (engine, filter) = (Arc::clone(&engine), filter.clone());
        async move {
            let Some(below) = below else { return Ok::<_, Error>(None) };
            let page = engine.list(filter, below, PAGE_SIZE).await?;
            let next = page.last().filter(|_| page.len() == PAGE_SIZE).map(|last| last.number);
            Ok(Some((stream::iter(page).map(move |row| Ok(summary_of(row))), next)))
        }
    });
    pages.try_flatten().try_filter(move |run| std::future::ready(query.matches_standing(run))).boxed()
}

fn on_server(engine: Arc<Conductor>, query: RunQuery) -> BoxStream<'static, Result<RunSummary>> {
    let (first, api) = (
        Pages { search: query.search(), seen: HashSet::new(), skipped: 0, is_first: true },
        engine.api.clone(),
    );
    let pages = stream::try_unfold(Some(first), move |pages| {
        let api = api.clone();
        async move {
            let Some(pages) = pages else { return Ok::<_, Error>(None) };
            next_page(&api, pages).await.map(Some)
        }
    });
    let found = pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten();
    let wanted = query.clone();
    let likely =
        found.try_filter(move |found| std::future::ready(found.agent != JOURNAL && wanted.may_match(found)));
    summaries(engine, likely.map_ok(|found| found.id), query)
}

/// Of those runs with these `ids` that the server has, and that match.
pub(super) fn summaries(
    engine: Arc<Conductor>,
    ids: impl Stream<Item = Result<String>> + Send + 'static,
    query: RunQuery,
) -> BoxStream<'static, Result<RunSummary>> {
    let summaries = ids.map_ok(move |id| {
        let (engine, query) = (Arc::clone(&engine), query.clone());
        async move { summary(&engine, &id, &query).await }
    });
    summaries.try_buffered(PARALLEL_READS).try_filter_map(|summary| std::future::ready(Ok(summary))).boxed()
}

async fn next_page(api: &Api, mut pages: Pages) -> Result<(Vec<Found>, Option<Pages>)> {
    let mut page = api.search(&pages.search, pages.skipped).await?;
    if page.is_empty() && pages.is_first && !api.has_index().await? {
        let message =
            "the server keeps no index, so it cannot list runs; set `conductor.indexing.enabled=true`";
        return Err(Error::new(ErrorKind::Server, message));
    }
    let before =
        page.last().filter(|_| page.len() == PAGE_SIZE).and_then(Found::started).map(|last| last + 1);
    let at_edge: Vec<String> = page
        .iter()
        .filter(|found| found.started().map(|time| time + 1) == before)
        .map(|found| found.id.clone())
        .collect();
    page.retain(|found| !pages.seen.contains(&found.id));
    if before == pages.search.before {
        pages.skipped += PAGE_SIZE;
    } else {
        (pages.search.before, pages.skipped, pages.seen) = (before, 0, HashSet::new());
    }
    pages.seen.extend(at_edge);
    Ok((page, before.map(|_| Pages { is_first: false, ..pages })))
}

/// `None` unless it matches.
pub(super) async fn summary(
    engine: &Arc<Conductor>,
    id: &str,
    query: &RunQuery,
) -> Result<Option<RunSummary>> {
    let Some(record) = engine.api.brief_record(id).await? else { return Ok(None) };
    let mut run = RunSummary {
        execution_id: id.to_owned(),
        agent: record.name().to_owned(),
        version: record.version(),
        domain: domain_of(&record),
        session_id: record.session().map(str::to_owned),
        conversation: Starter::of(&record.input)
            .conversation
            .map(|place| place.id)
            .filter(|id| !id.is_empty()),
        status: Status::Ended,
        outcome: None,
        started: time_at(record.create_time),
        ended: None,
    };
    if !query.matches_input(&run) {
        return Ok(None);
    }
    let Some(standing) = if_found(Box::pin(standing(engine, &record)).await)? else { return Ok(None) };
    (run.status, run.outcome) = standing;
    let ended = if record.status.has_ended() { record.end_time } else { crate::journal::now() };
    run.ended = (run.status == Status::Ended).then(|| time_at(ended));
    Ok(query.matches_standing(&run).then_some(run))
}

async fn standing(engine: &Arc<Conductor>, record: &Record) -> Result<(Status, Option<Outcome>)> {
    if !has_journal(record) {
        return EarlierRun::new(engine, &record.id, None).standing(record).await;
    }
    if record.status == WorkflowStatus::Completed {
        return Ok((Status::Ended, None));
    }
    match Engine::Conductor(Arc::clone(engine)).current_row(&record.id).await {
        Ok(row) => Ok((row.standing.status, row.standing.outcome)),
        // One that cannot be read must not hide the others.
        Err(error) if error.kind() == ErrorKind::Server && !error.is_retryable() => {
            Ok(if record.status.has_ended() {
                (Status::Ended, Some(Outcome::Failed))
            } else {
                (Status::Running, None)
            })
        }
        Err(error) => Err(error),
    }
}
