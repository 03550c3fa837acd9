//! One run as it stands, and then what changes.

use std::collections::BTreeMap;
use std::time::Duration;

use conductor_ai::TokenUsage;
use serde::Serialize;
use serde_json::{Map, Value};

use super::filter::{OUTCOMES, word_for};
use super::listed::Listed;
use super::timeline::{Axis, Live, Note, Step, Timeline};
use crate::client::milliseconds;
use crate::engine::{Feed, Journal};
use crate::journal::{End, Entry, Fact, Id, Imported, now};
use crate::machine::Run;
use crate::{Result, RunHandle, RunSummary, Wait};

/// A run without a journal is read whole each time.
const BETWEEN_READS: Duration = Duration::from_secs(2);

#[derive(Serialize)]
pub(super) struct Snapshot {
    #[serde(flatten)]
    pub run: Listed,
    pub answer: Option<String>,
    /// Why it has ended without one.
    pub reason: Option<String>,
    pub can_retry: bool,
    pub usage_by_model: BTreeMap<String, TokenUsage>,
    pub state: Map<String, Value>,
    pub waits: Vec<Wait>,
    /// Otherwise it has only the steps that have changed since the last one, and the notes that are new.
    #[serde(skip)]
    pub is_whole: bool,
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    #[serde(skip)]
    pub live: BTreeMap<Id, Live>,
    #[serde(skip)]
    pub axis: Axis,
}

pub(super) struct Watcher {
    handle: RunHandle,
    /// It then lets no deadline take effect.
    only_reads: bool,
    /// From its first look on, if the run has a journal.
    followed: Option<(Journal, Feed, Timeline)>,
}

impl Watcher {
    pub fn new(handle: RunHandle, only_reads: bool) -> Self {
        Self { handle, only_reads, followed: None }
    }

    pub async fn look(&mut self) -> Result<Snapshot> {
        let (journal, feed, timeline) = match &mut self.followed {
            Some(followed) => followed,
            none => {
                if let Some(entries) = self.handle.earlier_entries().await? {
                    return of_earlier_run(&self.handle, entries).await;
                }
                let (journal, feed) = self.handle.engine.follow(self.handle.execution_id()).await?;
                let timeline = Timeline::new(journal.row.started);
                none.insert((journal, feed, timeline))
            }
        };
        if !self.only_reads {
            feed.row().await?;
        }
        let is_whole = journal.run.length == 0;
        let (row, entries, bulletins) = feed.read(journal.run.length).await?;
        journal.row = row;
        for entry in &entries {
            timeline.add(&mut journal.run, Some(&journal.program), entry);
        }
        timeline.hear(&journal.run, bulletins);
        let waits = self.handle.waits_in(journal).await?;
        Ok(Snapshot { is_whole, ..Snapshot::of(journal.summary(), &journal.run, timeline, waits) })
    }

    /// Completes once another look may find more.
    pub async fn until_changed(&mut self) -> Result<()> {
        let Some((journal, feed, _)) = &mut self.followed else {
            tokio::time::sleep(BETWEEN_READS).await;
            return Ok(());
        };
        feed.until_changed(journal.next_look().filter(|time| !self.only_reads || *time > now())).await
    }
}

impl Snapshot {
    fn of(summary: RunSummary, run: &Run, timeline: &mut Timeline, waits: Vec<Wait>) -> Self {
        let (steps, notes) = timeline.take_news();
        let reason = |end: &End| match (&end.model_error, &*end.reason) {
            (Some(error), _) => error.to_string(),
            (None, "") => word_for(&OUTCOMES, &end.outcome.kind()).replace('_', " "),
            (None, reason) => reason.to_owned(),
        };
        Self {
            run: summary.into(),
            answer: run.ending().and_then(Result::ok).map(str::to_owned),
            reason: run.ending().and_then(Result::err).map(reason),
            can_retry: run.halt.is_some(),
            usage_by_model: run.root().map(|root| root.reported.tokens.clone()).unwrap_or_default(),
            state: run.latest_state(),
            waits,
            is_whole: true,
            steps,
            notes,
            live: timeline.live().clone(),
            axis: timeline.axis,
        }
    }
}

async fn of_earlier_run(handle: &RunHandle, mut entries: Vec<Entry>) -> Result<Snapshot> {
    let (summary, waits) = (handle.summary().await?, handle.waits().await?);
    let has_prompt =
        |entry: &Entry| matches!(&entry.fact, Fact::Imported(told) if matches!(**told, Imported::Opening(_)));
    if !entries.iter().any(has_prompt)
        && let Some(Entry { fact: Fact::Opened(opening), .. }) = entries.first_mut()
    {
        opening.prompt = handle.prompt().await?;
    }
    let mut latest = milliseconds(summary.started);
    let (mut run, mut timeline) = (Run::default(), Timeline::new(latest));
    for entry in &mut entries {
        // The record has no time for an opening, or for the end.
        if entry.time == 0 {
            let is_end = matches!(entry.fact, Fact::Ended(_) | Fact::Halted(_));
            entry.time = summary.ended.filter(|_| is_end).map_or(latest, milliseconds);
        }
        latest = latest.max(entry.time);
        timeline.add(&mut run, None, entry);
    }
    Ok(Snapshot::of(summary, &run, &mut timeline, waits))
}
