//! When a failed call is tried again.

use std::time::Duration;

const DEFAULT_COUNT: u32 = 2;
const DEFAULT_DELAY: Duration = Duration::from_secs(2);
pub(crate) const MAX_DELAY: Duration = Duration::from_secs(24 * 60 * 60);

/// How the wait before a retry grows. No wait is longer than a day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RetryPolicy {
    /// The delay, every time.
    Fixed,
    /// The delay times 1, 2, 3 and so on.
    #[default]
    LinearBackoff,
    /// The delay times 1, 2, 4 and so on.
    ExponentialBackoff,
}

/// The retry options that were set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Retries {
    pub(crate) count: Option<u32>,
    pub(crate) delay: Option<Duration>,
    pub(crate) policy: Option<RetryPolicy>,
}

impl Retries {
    pub(crate) fn new(count: u32, delay: Duration, policy: RetryPolicy) -> Self {
        Self { count: Some(count), delay: Some(delay), policy: Some(policy) }
    }

    /// The wait that follows failed attempt number `attempt`, or `None` if that was the last.
    pub fn delay_after(self, attempt: u32) -> Option<Duration> {
        let factor = match self.policy.unwrap_or_default() {
            RetryPolicy::Fixed => 1,
            RetryPolicy::LinearBackoff => attempt,
            RetryPolicy::ExponentialBackoff => 2_u32.saturating_pow(attempt.saturating_sub(1)),
        };
        let delay = self.delay.unwrap_or(DEFAULT_DELAY).saturating_mul(factor).min(MAX_DELAY);
        (attempt <= self.count.unwrap_or(DEFAULT_COUNT)).then_some(delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(retries: Retries) -> Vec<u64> {
        (1..).map_while(|attempt| retries.delay_after(attempt)).map(|delay| delay.as_secs()).collect()
    }

    #[test]
    fn each_policy_has_its_own_delays() {
        let four =
            |policy| Retries { count: Some(4), delay: Some(Duration::from_secs(3)), policy: Some(policy) };
        assert_eq!(seconds(Retries::default()), [2, 4]);
        assert_eq!(seconds(four(RetryPolicy::Fixed)), [3, 3, 3, 3]);
        assert_eq!(seconds(four(RetryPolicy::LinearBackoff)), [3, 6, 9, 12]);
        assert_eq!(seconds(four(RetryPolicy::ExponentialBackoff)), [3, 6, 12, 24]);
    }

    #[test]
    fn a_delay_never_overflows() {
        let retries =
            Retries { count: Some(u32::MAX), delay: None, policy: Some(RetryPolicy::ExponentialBackoff) };
        assert_eq!(retries.delay_after(u32::MAX), Some(MAX_DELAY));
    }
}
