//! Finding runs. The server's index narrows the search, and each run's own record decides.

use std::collections::HashSet;
use std::time::SystemTime;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::keys::domain_of;
use super::reading::conclude;
use super::{AgentClient, RunQuery, RunSummary};
use crate::client::{Found, PAGE_SIZE, Search, time_at};
use crate::earlier::outcome_of;
use crate::error::if_found;
use crate::protocol::sealed::unseal;
use crate::protocol::stamp::Stamp;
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
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &self.embedded {
            return embedded.runs(query);
        }
        let first = Pages { search: query.search(), seen: HashSet::new(), skipped: 0, is_first: true };
        let (client, reader) = (self.clone(), self.clone());
        let pages = stream::try_unfold(Some(first), move |pages| {
            let client = client.clone();
            async move {
                Ok::<_, Error>(if let Some(pages) = pages {
                    Some(client.next_page(pages).await?)
                } else {
                    None
                })
            }
        });
        let found = pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten();
        let summaries = found.map_ok(move |found| {
            let (client, query) = (reader.clone(), query.clone());
            async move { client.summary(&found, &query).await }
        });
        summaries
            .try_buffered(PARALLEL_READS)
            .try_filter_map(|summary| std::future::ready(Ok(summary)))
            .boxed()
    }

    async fn next_page(&self, mut pages: Pages) -> Result<(Vec<Found>, Option<Pages>)> {
        let mut page = self.api.search(&pages.search, pages.skipped).await?;
        if page.is_empty() && pages.is_first && !self.api.has_index().await? {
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
    async fn summary(&self, found: &Found, query: &RunQuery) -> Result<Option<RunSummary>> {
        if !query.may_match(found) {
            return Ok(None);
        }
        let Some(record) = self.api.record_if_found(&found.id).await? else { return Ok(None) };
        let time = |key: &str| record[key].as_u64().filter(|time| *time > 0).map(time_at);
        let mut run = RunSummary {
            execution_id: found.id.clone(),
            agent: found.agent.clone(),
            version: record["workflowVersion"]
                .as_u64()
                .and_then(|version| version.try_into().ok())
                .unwrap_or(0),
            domain: domain_of(&record),
            session_id: record["input"]["session_id"].as_str().filter(|id| !id.is_empty()).map(str::to_owned),
            status: Status::Ended,
            outcome: None,
            started: time("createTime").unwrap_or(SystemTime::UNIX_EPOCH),
            ended: None,
        };
        if !query.matches_input(&run) {
            return Ok(None);
        }
        let Some(standing) = if_found(self.standing(&found.id, &record).await)? else { return Ok(None) };
        (run.status, run.outcome) = standing;
        run.ended = time("endTime").filter(|_| run.status == Status::Ended);
        Ok(query.matches_standing(&run).then_some(run))
    }

    async fn standing(&self, id: &str, record: &Value) -> Result<(Status, Option<Outcome>)> {
        let is_ours = Stamp::of(&record["workflowDefinition"]).format.is_some();
        let end = record["output"]["end"].as_str().and_then(|sealed| unseal(sealed).ok());
        let outcome = match (record["status"].as_str().unwrap_or_default(), end) {
            ("PAUSED", _) => return Ok((Status::Paused, None)),
            ("RUNNING", _) if self.handle(id).waits().await?.is_empty() => {
                return Ok((Status::Running, None));
            }
            ("RUNNING", _) => return Ok((Status::Waiting, None)),
            ("COMPLETED", _) if is_ours => None,
            ("FAILED", Some(end)) => Some(outcome_of(&end)),
            // It may be a member that has ended it.
            _ => match Box::pin(conclude(&self.api, id, &self.api.execution(id).await?)).await {
                Ok(_) => None,
                Err(error) if error.is_retryable() => return Err(error),
                Err(error) => Some(error.outcome().cloned().unwrap_or(Outcome::Failed)),
            },
        };
        Ok((Status::Ended, outcome))
    }
}
