//! The server's index of executions.

use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::Api;
use crate::Result;

/// Each entry holds its run's whole input.
pub(crate) const PAGE_SIZE: usize = 50;

/// What the index can narrow by. It finds only runs of agents that no other run has started.
#[derive(Clone, Default)]
pub(crate) struct Search {
    pub agent: Option<String>,
    /// How their ids begin.
    pub id_prefix: Option<String>,
    pub statuses: Vec<&'static str>,
    /// In milliseconds: the first moment that counts, and the first that does not.
    pub since: Option<u64>,
    pub before: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Found {
    #[serde(rename = "workflowId")]
    pub id: String,
    #[serde(rename = "workflowType")]
    pub agent: String,
    start_time: String,
    /// As Java prints a map, or as JSON. Empty if the server has moved it.
    pub input: Option<String>,
}

impl Found {
    pub fn started(&self) -> Option<u64> {
        humantime::parse_rfc3339(&self.start_time).ok().map(milliseconds)
    }
}

/// A time as the server states it.
pub(crate) fn milliseconds(time: SystemTime) -> u64 {
    /// The end of the year 9999, past which the server cannot write a date.
    const LATEST: u64 = 253_402_300_799_000;
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    u64::try_from(since.as_nanos().div_ceil(1_000_000)).unwrap_or(LATEST).min(LATEST)
}

pub(crate) fn time_at(milliseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(milliseconds)).unwrap_or(SystemTime::UNIX_EPOCH)
}

impl Search {
    /// The server's query has no way to quote, so a name that it could misread is left out.
    fn query(&self) -> String {
        let is_word = |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let clauses = [
            self.agent.as_ref().filter(is_word).map(|agent| format!("workflowType=\"{agent}\"")),
            self.id_prefix.as_ref().filter(is_word).map(|prefix| format!("workflowId=\"{prefix}*\"")),
            (!self.statuses.is_empty()).then(|| format!("status IN ({})", self.statuses.join(","))),
            self.since.map(|since| format!("startTime>{}", since.saturating_sub(1))),
            self.before.map(|before| format!("startTime<{before}")),
        ];
        clauses.into_iter().flatten().collect::<Vec<_>>().join(" AND ")
    }
}

impl Api {
    /// A page, newest first, after the first `skipped`.
    pub async fn search(&self, search: &Search, skipped: usize) -> Result<Vec<Found>> {
        #[derive(Deserialize)]
        struct Page {
            results: Vec<Found>,
        }
        let request = self.get(&["workflow", "search"]).query("query", &search.query());
        let request = request.query("classifier", "agent").query("topLevelOnly", "true");
        let request = request.query("sort", "startTime:DESC|workflowId:DESC");
        let request = request.query("start", &skipped.to_string()).query("size", &PAGE_SIZE.to_string());
        Ok(request.json::<Page>().await?.results)
    }

    /// Whether the server keeps an index at all. Without one, every search finds nothing.
    pub async fn has_index(&self) -> Result<bool> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Hits {
            total_hits: u64,
        }
        let has_any = async || {
            self.get(&["workflow", "search"])
                .query("size", "1")
                .json::<Hits>()
                .await
                .map(|hits| hits.total_hits > 0)
        };
        if has_any().await? {
            return Ok(true);
        }
        self.probe(&[], &serde_json::json!({}), super::REQUEST_TIMEOUT).await?;
        has_any().await
    }
}
