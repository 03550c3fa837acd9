//! A run as a list has it.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::filter::{OUTCOMES, STATUSES, word_for};
use crate::RunSummary;

#[derive(Serialize)]
pub(super) struct Listed {
    pub execution_id: String,
    pub agent: String,
    pub agent_version: u32,
    pub domain: Option<String>,
    pub session_id: Option<String>,
    pub conversation: Option<String>,
    pub status: &'static str,
    pub outcome: Option<&'static str>,
    pub started: String,
    pub ended: Option<String>,
    #[serde(skip)]
    pub took: Option<Duration>,
}

impl From<RunSummary> for Listed {
    fn from(run: RunSummary) -> Self {
        let written = |time: SystemTime| humantime::format_rfc3339_millis(time).to_string();
        Self {
            execution_id: run.execution_id,
            agent: run.agent,
            agent_version: run.version,
            domain: run.domain,
            session_id: run.session_id,
            conversation: run.conversation,
            status: word_for(&STATUSES, &run.status),
            outcome: run.outcome.map(|outcome| word_for(&OUTCOMES, &outcome.kind())),
            started: written(run.started),
            ended: run.ended.map(written),
            took: run.ended.map(|ended| ended.duration_since(run.started).unwrap_or_default()),
        }
    }
}

impl Listed {
    /// Its status and its outcome in one word.
    pub fn standing(&self) -> &'static str {
        self.outcome.unwrap_or(if self.ended.is_some() { "answered" } else { self.status })
    }
}

/// The beginning of a `text`, on one line.
pub(super) fn excerpt(text: &str, characters: usize) -> String {
    let mut words = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let beginning: String = words.by_ref().take(characters).collect();
    if words.next().is_some() { beginning + "…" } else { beginning }
}
