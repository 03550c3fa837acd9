//! Finds the runs of a conversation.
//!
//! A run's idempotency key is its number: any process can find the last, and of two that start the next, only one does.
//! The server may have expired the first, so each later one also leaves a mark that is found without its number.

use std::ops::Range;

use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::page::note;
use crate::cache::Cache;
use crate::client::{Api, run_id};
use crate::error::{if_found, not_last};
use crate::protocol::payload::InConversation;
use crate::{Result, hex};

const MARK: &str = "conductor_ai_mark";

/// One conversation.
#[derive(Clone, Copy)]
pub(crate) struct Numbering<'a> {
    pub api: &'a Api,
    pub agent: &'a str,
    /// As in [`InConversation`].
    pub key: &'a str,
}

/// The last number that each conversation had, as a guess at where to look.
pub(crate) type Seen = Cache<String, usize, 10_000>;

pub(crate) fn hashed(text: &str) -> String {
    hex(&Sha256::digest(text)[..16])
}

pub(super) async fn mark(api: &Api, agent: &str, place: &InConversation) -> Result<()> {
    let correlation = Numbering { api, agent, key: &place.key }.correlation();
    note(api, MARK, &correlation, json!({"number": place.number})).await.map(drop)
}

/// Fails if its conversation has a run after the one at this `place`.
pub(crate) async fn check_is_last(
    api: &Api,
    agent: &str,
    place: Option<&InConversation>,
    verb: &str,
) -> Result<()> {
    let Some(place) = place.filter(|place| !place.key.is_empty()) else { return Ok(()) };
    if (Numbering { api, agent, key: &place.key }).exists(place.number.saturating_add(1)).await? {
        return Err(not_last(verb));
    }
    Ok(())
}

impl Numbering<'_> {
    pub fn run_key(self, number: usize) -> String {
        format!("conductor-ai-conversation-{}-{number}", self.key)
    }

    pub fn run_id(self, number: usize) -> String {
        run_id(self.agent, &self.run_key(number))
    }

    /// Those of the runs that the server still has. By doubling and halving, it takes two requests more for twice the runs
    /// that this process has not `seen`.
    pub async fn numbers(self, seen: &Seen) -> Result<Range<usize>> {
        let Some(known) = self.any_run().await? else { return Ok(0..0) };
        let guess = seen.get(&self.correlation());
        let latest = match guess {
            Some(guess) if guess > known && self.exists(guess).await? => guess,
            _ => known,
        };
        let mut step = 1;
        while self.exists(latest + step).await? {
            step *= 2;
        }
        let end = self.first_where(latest + step / 2 + 1..latest + step, false).await?;
        seen.put(self.correlation(), end - 1);
        Ok(self.first_where(0..known, true).await?..end)
    }

    /// Those of the run with this `number`, and of starts after it that came to nothing.
    pub async fn unmark(self, number: usize) -> Result<()> {
        for (_, id) in self.marks().await?.into_iter().filter(|(marked, _)| *marked >= number) {
            if_found(self.api.remove(&id).await)?;
        }
        Ok(())
    }

    async fn any_run(self) -> Result<Option<usize>> {
        if self.exists(0).await? {
            return Ok(Some(0));
        }
        let highest = self.marks().await?.into_iter().map(|(number, _)| number).max().unwrap_or(0);
        // A mark comes before its run.
        for number in [highest, highest.saturating_sub(1)].into_iter().filter(|number| *number > 0) {
            if self.exists(number).await? {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }

    /// The first of these numbers that `exists` or does not, or else their end.
    async fn first_where(self, Range { mut start, mut end }: Range<usize>, exists: bool) -> Result<usize> {
        while start < end {
            let middle = start.midpoint(end);
            if self.exists(middle).await? == exists { end = middle } else { start = middle + 1 }
        }
        Ok(end)
    }

    async fn exists(self, number: usize) -> Result<bool> {
        Ok(if_found(self.api.standing(&self.run_id(number)).await)?.is_some())
    }

    async fn marks(self) -> Result<Vec<(usize, String)>> {
        let marks = self.api.correlated(MARK, &[self.correlation()]).await?.into_iter();
        Ok(marks
            .filter_map(|mark| Some((usize::deserialize(&mark.input["number"]).ok()?, mark.id)))
            .collect())
    }

    fn correlation(self) -> String {
        hashed(&format!("{}:{}", self.agent, self.key))
    }
}
