//! What follows a failed attempt: another one, another model, or the end.

use std::time::{Duration, SystemTime};

use backon::{BackoffBuilder, ExponentialBuilder};
use conductor_ai::__runtime::ModelSpec;
use conductor_ai::ModelError;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Sequel};
use crate::client::whole_seconds;

/// Jitter adds up to as much again.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a model is stayed with while another is there to ask, unless it has a `retry_for`.
const PATIENCE: Duration = Duration::from_secs(3);
const MAX_GARBLED_REPLIES: usize = 4;

/// How far one call has come. It is stored between attempts, which any worker may make.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Attempts {
    /// Of the model to ask, in its chain.
    pub position: usize,
    /// That of each model of the chain.
    records: Vec<Option<Record>>,
}

/// How one model has failed.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    failures: usize,
    garbled: usize,
    /// The time of its first failure.
    since: SystemTime,
    /// When it may be asked again, if at all.
    due: Option<SystemTime>,
    error: String,
}

/// The attempt that has failed.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub chain: &'a [ModelSpec],
    pub began: SystemTime,
    pub ended: SystemTime,
    /// Whether its model has been failing before this call, and so is not waited for.
    pub is_doubted: bool,
    /// Whether the model at each position is known to be down.
    pub resting: &'a [bool],
}

impl Attempts {
    pub fn at(position: usize) -> Self {
        Self { position, records: Vec::new() }
    }

    /// Notes a failure, and gives the pause before the next attempt, or else the call's error.
    pub fn after(&mut self, failure: Failure, attempt: &Attempt<'_>) -> Result<Duration, ModelError> {
        let (Failure { error, sequel, .. }, Attempt { chain, began, ended: now, .. }) = (failure, *attempt);
        self.records.resize(chain.len(), None);
        let model = &chain[self.position];
        let fresh = Record { failures: 0, garbled: 0, since: now, due: None, error: String::new() };
        let record = self.records[self.position].get_or_insert(fresh);
        record.add(&error, sequel, model.retry_time(), now);

        let is_soon =
            |due: SystemTime| model.has_own_retry_time() || due <= record.since.min(began) + PATIENCE;
        let stays = !attempt.is_doubted && record.due.is_some_and(is_soon);
        // Those that have not been asked come first, in their order.
        let turn_of = |position: usize| match &self.records[position] {
            None => Some((SystemTime::UNIX_EPOCH, attempt.resting[position], position)),
            Some(record) => record.due.map(|due| (due, false, position)),
        };
        let next = if stays { turn_of(self.position) } else { (0..chain.len()).filter_map(turn_of).min() };
        let Some((due, _, position)) = next.filter(|_| sequel != Sequel::End) else {
            return Err(self.error(error));
        };
        self.position = position;
        // The server takes whole seconds.
        Ok(Duration::from_secs(whole_seconds(due.duration_since(now).unwrap_or_default())))
    }

    /// The `last` error, with how the other models have failed.
    fn error(&self, last: ModelError) -> ModelError {
        let others = (0..self.records.len()).rev().filter(|position| *position != self.position);
        let records =
            [self.position].into_iter().chain(others).filter_map(|position| self.records[position].as_ref());
        let told = |record: &Record| match record.failures {
            1 => record.error.clone(),
            failures => format!("{} (after {failures} attempts)", record.error),
        };
        last.with_message(records.map(told).collect::<Vec<_>>().join("; before that, "))
    }
}

impl Record {
    fn add(&mut self, error: &ModelError, sequel: Sequel, retry_time: Duration, now: SystemTime) {
        let backoff =
            ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times().with_jitter();
        let pause = backoff.build().nth(self.failures).unwrap_or(LONGEST_PAUSE);
        self.failures += 1;
        self.garbled += usize::from(sequel == Sequel::RetryBriefly);
        self.error = error.to_string();
        let left = retry_time.saturating_sub(now.duration_since(self.since).unwrap_or_default());
        let wanted = error.retry_after().unwrap_or_default();
        let may_pass =
            matches!(sequel, Sequel::Retry | Sequel::RetryBriefly) && self.garbled < MAX_GARBLED_REPLIES;
        let seconds = pause.min(left).as_secs().max(whole_seconds(wanted)).max(1);
        self.due =
            (may_pass && !left.is_zero() && wanted <= left).then(|| now + Duration::from_secs(seconds));
    }
}

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::model_chain;
    use conductor_ai::Model;

    use super::*;

    /// The second and the position of each attempt after the first, until the call is given up.
    fn attempts(model: &Model, failure: impl Fn() -> Failure, is_doubted: bool) -> Vec<(u64, usize)> {
        let (mut attempts, start) = (Attempts::default(), SystemTime::now());
        let (mut now, chain) = (start, model_chain(model));
        let next = || {
            let is_doubted = is_doubted && attempts.position == 0;
            let attempt = Attempt { chain, began: now, ended: now, is_doubted, resting: &[false; 2] };
            now += attempts.after(failure(), &attempt).ok()?;
            Some((now.duration_since(start).unwrap().as_secs(), attempts.position))
        };
        std::iter::from_fn(next).collect()
    }

    fn status(status: u16) -> impl Fn() -> Failure {
        move || ModelError::from_status(status, "").into()
    }

    fn with_fallback() -> Model {
        Model::hosted("a/b").fallback("c/d")
    }

    #[test]
    fn a_passing_failure_is_retried_for_ten_minutes_with_growing_pauses() {
        let times: Vec<u64> =
            attempts(&Model::hosted("a/b"), status(503), false).iter().map(|(time, _)| *time).collect();
        let pauses: Vec<u64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        assert_eq!(times.last(), Some(&600));
        assert!(
            times[0] <= 2 && pauses[4] >= 30 && pauses.iter().all(|pause| (1..=60).contains(pause)),
            "{times:?}"
        );
    }

    #[test]
    fn a_pause_that_the_provider_asks_for_is_kept_unless_the_time_would_run_out() {
        let limited =
            || ModelError::from_status(429, "").with_retry_after(Duration::from_millis(249_500)).into();
        assert_eq!(attempts(&Model::hosted("a/b"), limited, false), [(250, 0), (500, 0)]);
        assert_eq!(
            attempts(&with_fallback(), limited, false),
            [(0, 1), (250, 0), (250, 1), (500, 0), (500, 1)]
        );
    }

    #[test]
    fn a_fallback_is_asked_within_seconds_and_the_first_model_again_if_that_fails_too() {
        let made = attempts(&with_fallback(), status(503), false);
        let first = made.iter().position(|(_, position)| *position == 1).unwrap();
        assert!((1..=3).contains(&made[first].0), "{made:?}");
        assert!(made.iter().any(|&(time, position)| time > 500 && position == 0), "{made:?}");
    }

    #[test]
    fn a_fallback_takes_over_at_once_after_a_lasting_failure_or_from_a_doubted_model() {
        assert_eq!(attempts(&with_fallback(), status(401), false), [(0, 1)]);
        assert_eq!(attempts(&with_fallback(), status(503), true)[0], (0, 1));
    }

    #[test]
    fn a_model_with_a_time_of_its_own_is_stayed_with_for_that_long() {
        let made = attempts(&with_fallback().retry_for(Duration::from_secs(60)), status(503), false);
        assert_eq!(made.iter().find(|(_, position)| *position == 1), Some(&(60, 1)));
    }

    #[test]
    fn a_garbled_reply_is_paid_for_a_few_times_and_a_stopped_agent_is_asked_no_more() {
        let followed_by = |sequel| move || Failure { sequel, ..status(503)() };
        assert_eq!(attempts(&Model::hosted("a/b"), followed_by(Sequel::RetryBriefly), false).len(), 3);
        assert_eq!(attempts(&with_fallback(), followed_by(Sequel::End), false), []);
    }
}
