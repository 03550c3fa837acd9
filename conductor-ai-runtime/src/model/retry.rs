//! What follows a failed attempt: another one, the next model, or the end.

use std::time::{Duration, SystemTime};

use backon::{BackoffBuilder, ExponentialBuilder};
use conductor_ai::__runtime::ModelSpec;
use conductor_ai::ModelError;
use serde::{Deserialize, Serialize};

use crate::client::whole_seconds;

/// Jitter adds up to as much again.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How far one call has come. It is stored between attempts, which any worker may make.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Attempts {
    /// Of the model to ask, in its chain.
    pub position: usize,
    /// That model's failures, and the time of the first.
    failures: usize,
    failing_since: Option<SystemTime>,
    /// How the models before it have failed.
    earlier: Vec<String>,
}

impl Attempts {
    /// Notes a failure, and gives the pause before the next attempt, or else the call's error.
    ///
    /// The models before `answered_last` have failed in the turn before, and are not waited for again.
    pub fn after(
        &mut self,
        error: ModelError,
        chain: &[ModelSpec],
        answered_last: usize,
        now: SystemTime,
    ) -> Result<Duration, ModelError> {
        let is_last = self.position + 1 >= chain.len();
        let is_worth_waiting = error.kind().is_retryable() && (is_last || self.position >= answered_last);
        let retry_time = chain.get(self.position).map(ModelSpec::retry_time).unwrap_or_default();
        let left = retry_time
            .saturating_sub(now.duration_since(*self.failing_since.get_or_insert(now)).unwrap_or_default());
        let wanted = error.retry_after().unwrap_or_default();
        if is_worth_waiting && !left.is_zero() && wanted <= left {
            let backoff =
                ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times().with_jitter();
            let pause = backoff.build().nth(self.failures).unwrap_or(LONGEST_PAUSE);
            self.failures += 1;
            // The server takes whole seconds.
            return Ok(Duration::from_secs(pause.min(left).as_secs().max(whole_seconds(wanted)).max(1)));
        }
        let attempts = if self.failures > 0 {
            format!(" (after {} attempts)", self.failures + 1)
        } else {
            String::new()
        };
        let message = format!("{error}{attempts}");
        if is_last {
            let all: Vec<&str> =
                [&message].into_iter().chain(self.earlier.iter().rev()).map(String::as_str).collect();
            return Err(error.with_message(all.join("; before that, ")));
        }
        self.earlier.push(message);
        (self.position, self.failures, self.failing_since) = (self.position + 1, 0, None);
        Ok(Duration::ZERO)
    }
}

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::model_chain;
    use conductor_ai::Model;

    use super::*;

    /// The pauses, in seconds, until the call is given up.
    fn pauses(model: &Model, error: &ModelError, answered_last: usize) -> Vec<u64> {
        let (mut attempts, mut now) = (Attempts::default(), SystemTime::UNIX_EPOCH);
        let next = || {
            let pause = attempts.after(error.clone(), model_chain(model), answered_last, now).ok()?;
            now += pause;
            Some(pause.as_secs())
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn a_passing_failure_is_retried_for_ten_minutes_with_growing_pauses() {
        let pauses = pauses(&Model::hosted("a/b"), &ModelError::from_status(503, ""), 0);
        assert_eq!(pauses.iter().sum::<u64>(), 600);
        assert!(
            pauses[0] <= 2 && pauses[5] >= 30 && pauses.iter().all(|pause| (1..=60).contains(pause)),
            "{pauses:?}"
        );
    }

    #[test]
    fn a_pause_that_the_provider_asks_for_is_kept_unless_the_time_would_run_out() {
        let limited = ModelError::from_status(429, "").with_retry_after(Duration::from_millis(249_500));
        assert_eq!(pauses(&Model::hosted("a/b"), &limited, 0), [250, 250]);
    }

    #[test]
    fn a_fallback_takes_over_at_once_after_a_lasting_failure_or_a_turn_that_it_answered() {
        let model = Model::hosted("a/b").fallback(Model::hosted("c/d").retry_for(Duration::from_secs(1)));
        assert_eq!(pauses(&model, &ModelError::from_status(401, ""), 0), [0]);
        assert_eq!(pauses(&model, &ModelError::from_status(503, ""), 1), [0, 1]);
        assert!(pauses(&model, &ModelError::from_status(503, ""), 0).ends_with(&[0, 1]));
    }
}
