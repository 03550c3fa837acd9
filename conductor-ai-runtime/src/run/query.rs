//! Which runs to list, and what a list says of each.

use std::time::SystemTime;

use crate::client::{Found, Search, milliseconds};
use crate::{Outcome, OutcomeKind, Status};

/// Which runs to [list](crate::AgentClient::runs). A run must meet every condition, and text must match exactly.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunQuery {
    agent: Option<String>,
    domain: Option<String>,
    session: Option<String>,
    statuses: Vec<Status>,
    outcomes: Vec<OutcomeKind>,
    since: Option<SystemTime>,
    before: Option<SystemTime>,
}

/// A run in a list. [`handle`](crate::AgentClient::handle) gives the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunSummary {
    /// Its id.
    pub execution_id: String,
    /// The agent's name.
    pub agent: String,
    /// The version that it runs.
    pub version: u32,
    /// That of the process that started it.
    pub domain: Option<String>,
    /// As it was [given](crate::RunInput::session_id).
    pub session_id: Option<String>,
    /// The id of its [conversation](crate::RunInput::conversation).
    pub conversation: Option<String>,
    /// Where it stands.
    pub status: Status,
    /// How it has ended, if that was without an answer.
    pub outcome: Option<Outcome>,
    /// When it was started.
    pub started: SystemTime,
    /// When it has ended, if it has.
    pub ended: Option<SystemTime>,
}

impl RunQuery {
    /// The runs of all agents, in all domains.
    pub fn all() -> Self {
        Self::default()
    }

    /// Those of the agent with this name, in all domains.
    pub fn agent(name: impl AsRef<str>) -> Self {
        Self { agent: Some(name.as_ref().trim().to_owned()), ..Self::default() }
    }

    /// Only those that were started in this [domain](crate::Config::domain), or with `""` in none.
    pub fn domain(self, domain: impl AsRef<str>) -> Self {
        Self { domain: Some(domain.as_ref().trim().to_owned()), ..self }
    }

    /// Only those with this [session id](crate::RunInput::session_id).
    pub fn session(self, id: impl Into<String>) -> Self {
        Self { session: Some(id.into()), ..self }
    }

    /// Only those with this status, or with one that another such call gives.
    pub fn status(mut self, status: Status) -> Self {
        self.statuses.push(status);
        self
    }

    /// Only those that have ended so, or as another such call says.
    pub fn outcome(mut self, outcome: impl Into<OutcomeKind>) -> Self {
        self.outcomes.push(outcome.into());
        self
    }

    /// Only those that were started at this time or later.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(time), ..self }
    }

    /// Only those that were started before this time.
    pub fn before(self, time: SystemTime) -> Self {
        Self { before: Some(time), ..self }
    }

    #[cfg(feature = "embedded")]
    pub(super) fn to_filter(&self) -> crate::engine::embedded::Filter {
        let Self { agent, domain, session, statuses, outcomes, since, before } = self.clone();
        let (since, before) = (since.map(milliseconds), before.map(milliseconds));
        crate::engine::embedded::Filter {
            agent,
            domain,
            session,
            statuses,
            is_unanswered: !outcomes.is_empty(),
            since,
            before,
        }
    }

    pub(super) fn search(&self) -> Search {
        let of_status = |status: &Status| match status {
            Status::Running | Status::Waiting => &["RUNNING"][..],
            Status::Paused => &["RUNNING", "PAUSED"],
            Status::Ended => &["COMPLETED", "FAILED", "TERMINATED", "TIMED_OUT"],
        };
        let statuses = match self.outcomes[..] {
            [] => self.statuses.iter().flat_map(of_status).copied().collect(),
            _ => vec!["FAILED", "TERMINATED", "TIMED_OUT"],
        };
        Search {
            agent: self.agent.clone(),
            id_prefix: None,
            statuses,
            since: self.since.map(milliseconds),
            before: self.before.map(milliseconds),
        }
    }

    /// Spares the reading of most runs that do not match. The index may escape any character but these.
    pub(super) fn may_match(&self, found: &Found) -> bool {
        let input = found.input.as_deref().filter(|input| input.contains("session_id"));
        let mut words =
            self.session.iter().flat_map(|id| id.split(|c: char| !c.is_ascii_alphanumeric() && c != '-'));
        self.agent.as_ref().is_none_or(|agent| *agent == found.agent)
            && input.is_none_or(|input| words.all(|word| input.contains(word)))
    }

    pub(super) fn matches_input(&self, run: &RunSummary) -> bool {
        let is = |wanted: &Option<String>, found: &Option<String>| {
            wanted.as_ref().is_none_or(|wanted| wanted == found.as_deref().unwrap_or_default())
        };
        is(&self.domain, &run.domain) && is(&self.session, &run.session_id)
    }

    pub(super) fn matches_standing(&self, run: &RunSummary) -> bool {
        let has_outcome = |wanted: &OutcomeKind| run.outcome.as_ref().map(Outcome::kind) == Some(*wanted);
        (self.statuses.is_empty() || self.statuses.contains(&run.status))
            && (self.outcomes.is_empty() || self.outcomes.iter().any(has_outcome))
    }
}
