//! `delete` and `prune`.

use std::time::Duration;

use futures_util::stream::{self, StreamExt, TryStreamExt};

use super::session::{Exit, Session, report};
use super::terminal::{self, DIM};
use super::words::{clock, counted};
use crate::inspector::filter::{Filter, ago};
use crate::{ErrorKind, Result, RunHandle, RunSummary, Status};

/// The embedded engine syncs those together.
const PARALLEL_DELETES: usize = 16;

pub(super) async fn delete(session: &Session, ids: &[String], is_confirmed: bool) -> Result<Exit> {
    let runs = session.find_all(ids).await?;
    let names: Vec<&str> = runs.iter().map(RunHandle::execution_id).collect();
    if !is_confirmed && !agrees(&format!("Delete {} for good?", names.join(", "))).await {
        return Ok(Exit::Negative);
    }
    let mut exit = Exit::Done;
    for run in &runs {
        match run.delete().await {
            Ok(()) => session.acknowledge(run, "deleted"),
            Err(error) => exit = exit.max(report(&error)),
        }
    }
    Ok(exit)
}

pub(super) async fn prune(
    session: &Session,
    age: Duration,
    agent: Option<String>,
    is_confirmed: bool,
) -> Result<Exit> {
    let (limit, query) =
        (ago(age), Filter { agent, ..Filter::default() }.to_query(session.domain.as_deref())?);
    let found = session.client.runs(query.status(Status::Ended).before(limit));
    let is_old = |run: &RunSummary| std::future::ready(run.ended.is_some_and(|ended| ended < limit));
    let old: Vec<RunSummary> = found.try_filter(is_old).try_collect().await?;
    let time = format!("{} UTC", clock(&humantime::format_rfc3339_millis(limit).to_string()));
    if old.is_empty() {
        terminal::remark(&[(DIM, &format!("No run ended before {time}."))]);
        return Ok(Exit::Done);
    }
    let question = format!("Delete {} that ended before {time}, for good?", counted(old.len(), "run"));
    if !is_confirmed && !agrees(&question).await {
        return Ok(Exit::Negative);
    }
    // Only the last run of a conversation can be deleted, so those go one by one, newest first.
    let (chained, lone): (Vec<_>, Vec<_>) = old.into_iter().partition(|run| run.conversation.is_some());
    let remove = async |listed: RunSummary| {
        let run = session.client.handle(&listed.execution_id);
        (run.delete().await, run, listed.conversation.is_some())
    };
    let lone = stream::iter(lone).map(&remove).buffered(PARALLEL_DELETES);
    let mut removals = std::pin::pin!(lone.chain(stream::iter(chained).then(&remove)));
    let (mut exit, mut kept) = (Exit::Done, 0);
    while let Some((removed, run, is_chained)) = removals.next().await {
        match removed {
            Ok(()) => session.acknowledge(&run, "deleted"),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) if error.kind() == ErrorKind::Invalid && is_chained => kept += 1,
            Err(error) if error.is_retryable() => return Err(error),
            Err(error) => exit = exit.max(report(&error)),
        }
    }
    if kept > 0 {
        terminal::remark(&[(DIM, &format!("Kept {} whose conversation has gone on.", counted(kept, "run")))]);
    }
    Ok(exit)
}

async fn agrees(question: &str) -> bool {
    let agrees = terminal::confirm(question).await;
    if !agrees {
        terminal::remark(&[(DIM, "Nothing is deleted. With --yes, it does not ask.")]);
    }
    agrees
}
