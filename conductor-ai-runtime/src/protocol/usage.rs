//! What a run has used.

use std::collections::BTreeMap;

use conductor_ai::TokenUsage;

pub(crate) const CHARACTERS_PER_TOKEN: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct Used {
    /// By the name of each model.
    pub tokens: BTreeMap<String, TokenUsage>,
    pub tool_calls: u64,
}

impl Used {
    pub fn total(&self) -> TokenUsage {
        self.tokens.values().copied().sum()
    }

    pub fn add_tokens(&mut self, tokens: impl IntoIterator<Item = (String, TokenUsage)>) {
        for (model, used) in tokens {
            *self.tokens.entry(model).or_default() += used;
        }
    }
}

/// An estimate.
pub(crate) fn tokens_in(characters: usize) -> u64 {
    characters.div_ceil(CHARACTERS_PER_TOKEN) as u64
}
