//! Keeps the idempotency keys of domains apart.
//!
//! The server makes a run's id of the agent's name and the key. A key is sent as it is where that can be done, so
//! that a start by an older release is the same run. Otherwise it is hashed with the domain.

use sha2::{Digest, Sha256};

use crate::client::{Api, Record, run_id};
use crate::protocol::payload::Starter;
use crate::protocol::stamp::Stamp;
use crate::{Result, hex};

/// That of a column in PostgreSQL.
const MAX_KEY_CHARS: usize = 128;
const OWN_DOMAIN: &str = "run-";
const OWN_DOMAIN_BYTES: usize = 12;

pub(super) struct Key<'a> {
    pub agent: &'a str,
    pub domain: Option<&'a str>,
    pub given: &'a str,
}

impl Key<'_> {
    pub fn scoped(&self) -> String {
        format!(
            "conductor-ai-{}",
            hex(Sha256::digest(format!("{}:{}", self.domain.unwrap_or_default(), self.given)))
        )
    }

    /// Whether to try it as it is. Another domain may still win the race for that.
    pub async fn is_free(&self, api: &Api) -> Result<bool> {
        if api.brief_record(&run_id(self.agent, &self.scoped())).await?.is_some() {
            return Ok(false);
        }
        Ok(match api.brief_record(&run_id(self.agent, self.given)).await? {
            Some(record) => may_be_in(&record, self.domain),
            None => self.given.chars().count() <= MAX_KEY_CHARS && !self.given.contains('\0'),
        })
    }
}

/// Whether it is that of one stateful run of an earlier format.
pub(crate) fn is_own_domain(domain: &str) -> bool {
    domain.strip_prefix(OWN_DOMAIN).is_some_and(|digits| {
        digits.len() == 2 * OWN_DOMAIN_BYTES && digits.chars().all(|c| c.is_ascii_hexdigit())
    })
}

/// The domain of the queues that a run's tasks go to.
pub(crate) fn queue_domain(record: &Record) -> Option<&str> {
    record.task_to_domain.values().next().map(String::as_str)
}

/// That of the process that started a run. Of another program's run only its queues can tell.
pub(crate) fn domain_of(record: &Record) -> Option<String> {
    let of_queues = || queue_domain(record).filter(|domain| !is_own_domain(domain)).map(str::to_owned);
    Starter::of(&record.input).domain.or_else(of_queues).filter(|domain| !domain.is_empty())
}

/// False only if the run is known to be of another domain.
pub(super) fn may_be_in(record: &Record, domain: Option<&str>) -> bool {
    let stamp = Stamp::of(&record.definition);
    let is_known =
        Starter::of(&record.input).domain.is_some() || (!stamp.tasks.is_empty() && !stamp.stateful);
    !is_known || domain_of(record).as_deref() == domain
}
