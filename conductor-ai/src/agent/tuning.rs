//! The settings of an agent's model calls, which not every provider is sent.

use serde::{Deserialize, Serialize};

use super::{AgentBuilder, AgentSpec};
use crate::model::ModelSpec;
use crate::schema::rules::Provider;
use crate::tool::ToolKind;

/// The fewest tokens that anthropic takes as a budget.
pub const MIN_THINKING_BUDGET: u32 = 1024;

/// How hard a reasoning model thinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasoningEffort {
    /// Quickest.
    Low,
    /// Balanced.
    Medium,
    /// Most thorough.
    High,
}

/// Whether a hosted model must call a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolChoice {
    /// It must call some tool in a run's first turn. After that it is free, so that it can answer.
    Required,
    /// The same, for the tool of this name.
    Tool(String),
    /// It may call none, in any turn.
    None,
}

/// The settings that only some providers take. Each is described at its setter on [`AgentBuilder`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct Tuning {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub stop_sequences: Vec<String>,
    pub tool_choice: Option<ToolChoice>,
    pub reasoning_effort: Option<ReasoningEffort>,
    pub thinking_budget: Option<u32>,
}

impl AgentBuilder {
    /// How varied the replies are, from 0 to 2, or to 1 for anthropic.
    ///
    /// The server sends none to openai, so it is refused there. Unless it is set, the server sends 0 for an agent with tools.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.spec.tuning.temperature = Some(temperature);
        self
    }

    /// Has a hosted model choose only among the likeliest tokens that make up this share, from 0 to 1.
    pub fn top_p(mut self, share: f64) -> Self {
        self.spec.tuning.top_p = Some(share);
        self
    }

    /// Adds texts before which a hosted model's reply ends.
    pub fn stop_sequences(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.tuning.stop_sequences.extend(words.into_iter().map(Into::into));
        self
    }

    /// Makes a hosted model call a tool, or keeps it from that. Ollama cannot be made to.
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.spec.tuning.tool_choice = Some(choice);
        self
    }

    /// For a reasoning model. The server sends it only to openai, so it is refused for its other providers.
    pub fn reasoning_effort(mut self, effort: ReasoningEffort) -> Self {
        self.spec.tuning.reasoning_effort = Some(effort);
        self
    }

    /// Lets a model of anthropic, or a hosted one of gemini 2, think for this many tokens before it replies.
    ///
    /// They are at least 1,024, and count towards [`max_tokens`](Self::max_tokens).
    pub fn thinking_budget(mut self, tokens: u32) -> Self {
        self.spec.tuning.thinking_budget = Some(tokens);
        self
    }
}

impl ModelSpec {
    /// The part of `tuning` that it takes. A setting may be meant for another model of its chain.
    pub fn taken(&self, tuning: &Tuning) -> Tuning {
        if self.provider.is_some() {
            return tuning.clone();
        }
        let provider = Provider::of_model(&self.name);
        let thinks_by_level = ["gemini-3", "gemma-4"].iter().any(|family| self.name.contains(family));
        let has_budget = provider == Provider::Anthropic
            || (self.is_hosted && provider == Provider::Gemini && !thinks_by_level);
        let thinking_budget = tuning.thinking_budget.filter(|_| has_budget);
        let has_effort =
            if self.is_hosted { thinking_budget.is_none() } else { provider == Provider::OpenAi };
        Tuning {
            temperature: tuning.temperature.filter(|_| self.is_hosted || provider != Provider::OpenAi),
            reasoning_effort: tuning.reasoning_effort.filter(|_| has_effort),
            thinking_budget,
            ..tuning.clone()
        }
    }

    /// Whether it is of openai's o-series, or gpt-5 or later.
    fn is_openais_reasoner(&self) -> bool {
        let (provider, name) = self.parts();
        let is_from = |prefix, least| {
            name.strip_prefix(prefix)
                .is_some_and(|rest| rest.starts_with(|digit| (least..='9').contains(&digit)))
        };
        self.provider.is_none() && provider == "openai" && (is_from("o", '1') || is_from("gpt-", '5'))
    }
}

impl AgentSpec {
    pub(super) fn tuning_problems(&self) -> impl Iterator<Item = String> {
        let tuning = &self.tuning;
        // The rules for a missing model are those of a provider that the server calls.
        let unnamed = crate::Model::server("");
        let models = &self.model.as_ref().unwrap_or(&unnamed).chain;
        let is_hosted = self.has_hosted_model();
        let none_takes =
            |has: fn(&Tuning) -> bool| has(tuning) && !models.iter().any(|model| has(&model.taken(tuning)));
        let is_on =
            |provider| models.iter().any(|model| model.provider.is_none() && model.parts().0 == provider);
        let thinks = tuning.thinking_budget.is_some() || (is_hosted && tuning.reasoning_effort.is_some());
        let is_forced = matches!(tuning.tool_choice, Some(ToolChoice::Required | ToolChoice::Tool(_)));
        let needs_host =
            tuning.top_p.is_some() || !tuning.stop_sequences.is_empty() || tuning.tool_choice.is_some();
        let rules = [
            (
                tuning.temperature.is_some_and(|temperature| !(0.0..=2.0).contains(&temperature)),
                "`temperature` must be from 0 to 2",
            ),
            (
                tuning.temperature.is_some_and(|temperature| temperature > 1.0) && is_on("anthropic"),
                "anthropic takes a `temperature` from 0 to 1",
            ),
            (
                none_takes(|tuning| tuning.temperature.is_some()),
                "the server never sends `temperature` to openai; drop it",
            ),
            (
                tuning.temperature.is_some() && thinks && (!is_hosted || is_on("anthropic")),
                "thinking fixes `temperature` at 1; drop one of the two",
            ),
            (
                none_takes(|tuning| tuning.reasoning_effort.is_some()),
                if is_hosted {
                    "`thinking_budget` takes the place of `reasoning_effort`; drop one of the two"
                } else {
                    "`reasoning_effort` is offered only for openai; drop it"
                },
            ),
            (
                none_takes(|tuning| tuning.thinking_budget.is_some()),
                if is_hosted {
                    "`thinking_budget` is offered only for anthropic, and gemini before 3; use `reasoning_effort`"
                } else {
                    "`thinking_budget` is offered only for anthropic; drop it"
                },
            ),
            (
                tuning
                    .thinking_budget
                    .is_some_and(|tokens| !(MIN_THINKING_BUDGET..self.max_tokens()).contains(&tokens)),
                "`thinking_budget` must be at least 1024, and below `max_tokens`",
            ),
            (needs_host && !is_hosted, "`top_p`, `stop_sequences` and `tool_choice` need `Model::hosted`"),
            (tuning.top_p.is_some_and(|share| !(0.0..=1.0).contains(&share)), "`top_p` must be from 0 to 1"),
            (
                is_on("anthropic")
                    && tuning
                        .top_p
                        .is_some_and(|share| tuning.temperature.is_some() || (thinks && share < 0.95)),
                "anthropic takes no `top_p` beside `temperature`, and none below 0.95 while it thinks; drop it",
            ),
            (
                !tuning.stop_sequences.is_empty()
                    && is_hosted
                    && models.iter().any(ModelSpec::is_openais_reasoner),
                "openai's reasoning models take no `stop_sequences`; drop them",
            ),
            (tuning.stop_sequences.iter().any(String::is_empty), "a stop sequence is empty; drop it"),
            (is_forced && is_on("ollama"), "ollama cannot be made to call a tool; drop `tool_choice`"),
            (
                is_forced && thinks && is_on("anthropic"),
                "anthropic cannot be made to call a tool while it thinks; drop one of the two",
            ),
            (!self.has_chosen_tool(), "`tool_choice` is about a tool that the agent does not have; add it"),
        ];
        rules.into_iter().filter(|(broken, _)| *broken).map(|(_, problem)| problem.to_owned())
    }

    /// A swarm's own tools, and those of an MCP server, are not known yet.
    fn has_chosen_tool(&self) -> bool {
        let is_swarm = self.team.as_ref().is_some_and(|team| team.strategy.is_swarm());
        match &self.tuning.tool_choice {
            Some(ToolChoice::Tool(name)) => {
                self.tools.iter().any(|tool| tool.name() == name || matches!(tool.0.kind, ToolKind::Mcp(_)))
            }
            Some(_) => is_swarm || !self.tools.is_empty(),
            None => true,
        }
    }
}
