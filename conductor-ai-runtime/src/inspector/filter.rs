//! A [`RunQuery`] as people type it.

use std::time::{Duration, SystemTime};

use crate::{Error, OutcomeKind, Result, RunQuery, Status};

pub(super) const STATUSES: [(&str, Status); 4] = [
    ("running", Status::Running),
    ("waiting", Status::Waiting),
    ("paused", Status::Paused),
    ("ended", Status::Ended),
];

pub(super) const OUTCOMES: [(&str, OutcomeKind); 10] = [
    ("failed", OutcomeKind::Failed),
    ("rejected", OutcomeKind::Rejected),
    ("refused", OutcomeKind::Refused),
    ("invalid_answer", OutcomeKind::InvalidAnswer),
    ("turn_limit", OutcomeKind::TurnLimit),
    ("cut_off", OutcomeKind::CutOff),
    ("stopped", OutcomeKind::Stopped),
    ("cancelled", OutcomeKind::Cancelled),
    ("timed_out", OutcomeKind::TimedOut),
    ("over_budget", OutcomeKind::OverBudget),
];

#[derive(Clone, Default, clap::Args)]
pub(super) struct Filter {
    /// Only the runs of this agent
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Only those with this session id
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// running, waiting, paused or ended; several with commas
    #[arg(long, value_delimiter = ',')]
    pub status: Vec<String>,
    /// How they ended without an answer, such as `failed` or `timed_out`; several with commas
    #[arg(long, value_delimiter = ',')]
    pub outcome: Vec<String>,
    /// Only those started since then: an age such as 2h, or a time in UTC such as "2026-12-29 09:30:00"
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Only those started before then
    #[arg(long, value_name = "TIME")]
    pub before: Option<String>,
}

impl Filter {
    pub fn to_query(&self, domain: Option<&str>) -> Result<RunQuery> {
        let mut query = self.agent.as_ref().map_or_else(RunQuery::all, RunQuery::agent);
        query = domain.into_iter().fold(query, RunQuery::domain);
        query = self.session.iter().fold(query, RunQuery::session);
        for word in &self.status {
            query = query.status(meaning(&STATUSES, word, "status")?);
        }
        for word in &self.outcome {
            query = query.outcome(meaning(&OUTCOMES, word, "outcome")?);
        }
        query = self.since.as_deref().map(moment).transpose()?.into_iter().fold(query, RunQuery::since);
        Ok(self.before.as_deref().map(moment).transpose()?.into_iter().fold(query, RunQuery::before))
    }
}

pub(super) fn word_for<T: PartialEq>(words: &[(&'static str, T)], meant: &T) -> &'static str {
    words.iter().find(|(_, own)| own == meant).map_or("", |(word, _)| word)
}

fn meaning<T: Copy>(words: &[(&str, T)], typed: &str, what: &str) -> Result<T> {
    let bare = |word: &str| word.replace(['_', '-', ' '], "").to_ascii_lowercase();
    words.iter().find(|(word, _)| bare(word) == bare(typed)).map(|(_, meant)| *meant).ok_or_else(|| {
        let known: Vec<&str> = words.iter().map(|(word, _)| *word).collect();
        Error::invalid(format!("{typed:?} is no {what}; write one of {}", known.join(", ")))
    })
}

pub(super) fn ago(age: Duration) -> SystemTime {
    SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::UNIX_EPOCH)
}

fn moment(typed: &str) -> Result<SystemTime> {
    let text = typed.trim();
    let time = |rest| humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok();
    let found = ["", ":00", " 00:00:00"].into_iter().find_map(time);
    found.or_else(|| humantime::parse_duration(text).ok().map(ago)).ok_or_else(|| {
        Error::invalid(format!(
            "{typed:?} is no time; write an age such as 2h or 7d, or a time in UTC such as \"2026-12-29 09:30:00\""
        ))
    })
}
