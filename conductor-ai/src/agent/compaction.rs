//! Keeping a long conversation within a model's context window.

use super::AgentBuilder;
use crate::Compaction;
use crate::spec::AgentSpec;

/// Less would not hold a few turns.
const MIN_TOKENS: u32 = 100;
/// The server's model gets its conversation in one payload of limited size.
const MAX_TOKENS_ON_SERVER: u32 = 500_000;

impl AgentBuilder {
    /// Shortens a long conversation, so that a run can take more turns than its model's context window holds.
    pub fn compaction(mut self, compaction: Compaction) -> Self {
        self.spec.compaction = Some(compaction);
        self
    }
}

impl AgentSpec {
    /// The tokens above which it compacts, if it does.
    pub fn compacts_above(&self) -> Option<u32> {
        self.compaction.as_ref().map(|compaction| compaction.tokens)
    }

    pub(super) fn compaction_problem(&self) -> Option<String> {
        match self.compacts_above()? {
            _ if self.team.is_some() => {
                Some("a team has no conversation to compact; give its members the `compaction`".to_owned())
            }
            ..MIN_TOKENS => Some(format!("`Compaction::above_tokens` must be at least {MIN_TOKENS}")),
            tokens if tokens > MAX_TOKENS_ON_SERVER && !self.has_hosted_model() => Some(format!(
                "for the server's model, `Compaction::above_tokens` may be {MAX_TOKENS_ON_SERVER} at most; lower it, or use `Model::hosted`"
            )),
            _ => None,
        }
    }
}
