//! The settings of an agent's model calls, which not every provider is sent.

use super::AgentBuilder;
use crate::schema::rules::Provider;

const MIN_THINKING_BUDGET: u32 = 1024;

/// How hard a reasoning model thinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReasoningEffort {
    /// Quickest.
    Low,
    /// Balanced.
    Medium,
    /// Most thorough.
    High,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tuning {
    pub temperature: Option<f64>,
    pub reasoning_effort: Option<ReasoningEffort>,
    pub thinking_budget: Option<u32>,
}

impl AgentBuilder {
    /// How varied the replies are, from 0 to 2. The server sends none to openai, so it is refused there.
    ///
    /// Unless it is set, the server sends 0 for an agent with tools.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.spec.tuning.temperature = Some(temperature);
        self
    }

    /// For openai's reasoning models. The server drops it for others, so it is refused there.
    pub fn reasoning_effort(mut self, effort: ReasoningEffort) -> Self {
        self.spec.tuning.reasoning_effort = Some(effort);
        self
    }

    /// Lets a model of anthropic think for this many tokens, at least 1,024, before it replies.
    pub fn thinking_budget(mut self, tokens: u32) -> Self {
        self.spec.tuning.thinking_budget = Some(tokens);
        self
    }
}

impl ReasoningEffort {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

impl Tuning {
    pub fn problems(self, provider: Provider) -> impl Iterator<Item = String> {
        let rules = [
            (
                self.temperature.is_some_and(|temperature| !(0.0..=2.0).contains(&temperature)),
                "`temperature` must be from 0 to 2",
            ),
            (
                self.temperature.is_some() && provider == Provider::OpenAi,
                "the server never sends `temperature` to openai; drop it",
            ),
            (
                self.temperature.is_some() && self.thinking_budget.is_some(),
                "thinking fixes `temperature` at 1; drop one of the two",
            ),
            (
                self.reasoning_effort.is_some() && provider != Provider::OpenAi,
                "`reasoning_effort` takes effect only for openai; drop it",
            ),
            (
                self.thinking_budget.is_some() && provider != Provider::Anthropic,
                "`thinking_budget` takes effect only for anthropic; drop it",
            ),
            (
                self.thinking_budget
                    .is_some_and(|tokens| tokens < MIN_THINKING_BUDGET || i32::try_from(tokens).is_err()),
                "`thinking_budget` must be at least 1024, and below 2^31",
            ),
        ];
        rules.into_iter().filter(|(broken, _)| *broken).map(|(_, problem)| problem.to_owned())
    }
}
