//! What model calls have cost.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// The tokens of one model call, or of several together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TokenUsage {
    /// Sent to models.
    pub input: u64,
    /// Written by models.
    pub output: u64,
    /// The part of `input` that was read from the provider's cache. Only a hosted model reports it.
    pub cached: u64,
    /// The part of `input` that was written to that cache.
    pub cache_written: u64,
    /// The part of `output` that was reasoning, where the provider counts it.
    pub reasoning: u64,
}

impl TokenUsage {
    /// Input and output together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl AddAssign for TokenUsage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cached = self.cached.saturating_add(more.cached);
        self.cache_written = self.cache_written.saturating_add(more.cache_written);
        self.reasoning = self.reasoning.saturating_add(more.reasoning);
    }
}

impl Sum for TokenUsage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}
