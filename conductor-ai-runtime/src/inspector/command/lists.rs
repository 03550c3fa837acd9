//! `runs`, `waits` and `versions`.

use futures_util::stream::{self, StreamExt, TryStreamExt};
use serde_json::json;

use super::session::{Exit, Session};
use super::terminal::{self, BOLD, DIM, PLAIN, WARY};
use super::words::{clock, counted, short, span, style_of};
use crate::inspector::action::short_id;
use crate::inspector::filter::Filter;
use crate::inspector::inbox::{Request, open_waits};
use crate::inspector::listed::{Listed, excerpt};
use crate::{Result, Wait};

const DEFAULT_LIMIT: usize = 50;
const PARALLEL_READS: usize = 8;
const PROMPT_CHARS: usize = 48;

pub(super) async fn runs(session: &Session, filter: &Filter, limit: Option<usize>) -> Result<Exit> {
    let limit = match limit {
        None if !session.is_json => DEFAULT_LIMIT,
        None | Some(0) => usize::MAX,
        Some(limit) => limit,
    };
    let found = session.client.runs(filter.to_query(session.domain.as_deref())?).map_ok(Listed::from);
    if session.is_json {
        let mut found = found.take(limit);
        while let Some(run) = found.try_next().await? {
            terminal::json(&run);
        }
        return Ok(Exit::Done);
    }
    let row = async |run: Listed| {
        let prompt = excerpt(&session.client.handle(&run.execution_id).listed_prompt().await?, PROMPT_CHARS);
        Ok([
            (PLAIN, short(&run.execution_id)),
            (style_of(run.standing()), run.standing().to_owned()),
            (PLAIN, run.agent),
            (PLAIN, clock(&run.started)),
            (PLAIN, run.took.map(span).unwrap_or_default()),
            (DIM, prompt),
        ])
    };
    let rows: Result<Vec<_>> = found.take(limit).map_ok(row).try_buffered(PARALLEL_READS).try_collect().await;
    let rows = rows?;
    let count = rows.len();
    if count == 0 {
        terminal::remark(&[(DIM, "No run matches.")]);
    } else {
        terminal::table(["ID", "STATUS", "AGENT", "STARTED (UTC)", "TOOK", "PROMPT"], rows);
    }
    if count == limit {
        terminal::remark(&[(DIM, "There may be more; --limit 0 lists all.")]);
    }
    Ok(Exit::Done)
}

pub(super) async fn waits(session: &Session, id: Option<String>, agent: Option<String>) -> Result<Exit> {
    let mut waits = if let Some(id) = id {
        stream::iter(session.find(&id).await?.waits().await?).map(Ok).boxed()
    } else {
        let query = Filter { agent, ..Filter::default() }.to_query(session.domain.as_deref())?;
        open_waits(&session.client, query, false).boxed()
    };
    let mut is_empty = true;
    while let Some(wait) = waits.try_next().await? {
        if session.is_json {
            terminal::json(&wait)
        } else {
            print_wait(&wait)
        }
        is_empty = false;
    }
    if is_empty && !session.is_json {
        terminal::remark(&[(DIM, "Nothing is waiting.")]);
    }
    Ok(Exit::Done)
}

/// It begins with the arguments that answer it. Nothing is shortened, since people decide on what they see.
pub(super) fn print_wait(wait: &Wait) {
    let Request { execution_id, id, agent, wish, text, calls, choices, .. } = wait.into();
    let target = format!("{} --wait {}  ", short(&execution_id), short_id(&id));
    terminal::line(&[(PLAIN, &target), (WARY, &format!("{agent} {wish}"))]);
    if !text.is_empty() {
        terminal::line(&[(PLAIN, "    "), (PLAIN, text.trim_end())]);
    }
    for call in calls {
        let (id, reason) = (format!("  {}  ", call.id), call.reason.map(|reason| format!("  {reason}")));
        let arguments = format!(" {}", call.arguments);
        terminal::line(&[
            (PLAIN, &id),
            (BOLD, &call.name),
            (PLAIN, &arguments),
            (DIM, &reason.unwrap_or_default()),
        ]);
    }
    if !choices.is_empty() {
        terminal::line(&[(PLAIN, "  one of: "), (BOLD, &choices.join(", "))]);
    }
}

pub(super) async fn versions(session: &Session, agent: &str) -> Result<Exit> {
    for listed in session.client.versions(agent).await? {
        let (number, is_current, open) = (listed.version, listed.is_current, listed.open_runs.len());
        if session.is_json {
            terminal::json(&json!({"agent_version": number, "is_current": is_current, "open_runs": open}));
        } else {
            let mark = if is_current { " (current)" } else { "" };
            terminal::line(&[(PLAIN, &format!("version {number}{mark}: {}", counted(open, "open run")))]);
        }
    }
    Ok(Exit::Done)
}
