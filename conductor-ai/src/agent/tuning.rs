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

/// The settings that only some providers take.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct Tuning {
    pub temperature: Option<f64>,
    pub reasoning_effort: Option<ReasoningEffort>,
    pub thinking_budget: Option<u32>,
}

impl AgentBuilder {
    /// How varied the replies are, from 0 to 2, or to 1 for anthropic. The server sends none to openai, so it is refused there.
    ///
    /// Unless it is set, the server sends 0 for an agent with tools.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.spec.tuning.temperature = Some(temperature);
        self
    }

    /// For openai's reasoning models. It is refused for other providers.
    pub fn reasoning_effort(mut self, effort: ReasoningEffort) -> Self {
        self.spec.tuning.reasoning_effort = Some(effort);
        self
    }

    /// Lets a model of anthropic think for this many tokens, at least 1,024, before it replies.
    ///
    /// They count towards [`max_tokens`](Self::max_tokens).
    pub fn thinking_budget(mut self, tokens: u32) -> Self {
        self.spec.tuning.thinking_budget = Some(tokens);
        self
    }
}

impl Tuning {
    /// The reasoning effort, as providers spell it.
    pub fn effort_name(self) -> Option<&'static str> {
        self.reasoning_effort.map(|effort| match effort {
            ReasoningEffort::Low => "low",
            ReasoningEffort::Medium => "medium",
            ReasoningEffort::High => "high",
        })
    }

    pub(super) fn problems(self, provider: Provider, max_tokens: u32) -> impl Iterator<Item = String> {
        let rules = [
            (
                self.temperature.is_some_and(|temperature| !(0.0..=2.0).contains(&temperature)),
                "`temperature` must be from 0 to 2",
            ),
            (
                self.temperature.is_some_and(|temperature| temperature > 1.0)
                    && provider == Provider::Anthropic,
                "anthropic takes a `temperature` from 0 to 1",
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
                "`reasoning_effort` is offered only for openai; drop it",
            ),
            (
                self.thinking_budget.is_some() && provider != Provider::Anthropic,
                "`thinking_budget` is offered only for anthropic; drop it",
            ),
            (
                self.thinking_budget
                    .is_some_and(|tokens| !(MIN_THINKING_BUDGET..max_tokens).contains(&tokens)),
                "`thinking_budget` must be at least 1024, and below `max_tokens`",
            ),
        ];
        rules.into_iter().filter(|(broken, _)| *broken).map(|(_, problem)| problem.to_owned())
    }
}
