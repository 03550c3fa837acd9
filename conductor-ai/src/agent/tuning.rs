//! Sets an agent's [`Tuning`], and checks it against what its models take.

use super::AgentBuilder;
use crate::model::{Family, ModelApi, ModelSpec, Tuning};
use crate::schema::rules::Provider;
use crate::spec::{AgentSpec, ToolKind};
use crate::{Model, ReasoningEffort, ToolChoice};

/// The fewest tokens that anthropic takes as a budget.
pub const MIN_THINKING_BUDGET: u32 = 1024;
/// The first version that takes no `temperature`, `top_p` or `thinking_budget`.
const CLAUDE_WITHOUT_DIALS: (u32, u32) = (4, 7);
const FIRST_THINKING_CLAUDE: (u32, u32) = (3, 7);

impl AgentBuilder {
    /// How varied the replies are, from 0 to 2, or to 1 for anthropic.
    ///
    /// It is refused for Claude from 4.7 on, for openai's models that reason, and for any of openai's that the server calls.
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

    /// Makes a hosted model call a tool, or keeps it from that. Ollama, and Claude from 5.1 on, cannot be made to.
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.spec.tuning.tool_choice = Some(choice);
        self
    }

    /// For a reasoning model. The server sends it only to openai, so it is refused for its other providers.
    pub fn reasoning_effort(mut self, effort: ReasoningEffort) -> Self {
        self.spec.tuning.reasoning_effort = Some(effort);
        self
    }

    /// Lets Claude up to 4.6, or a hosted model of gemini 2, think for this many tokens before it replies.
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
        let has_budget = match self.family() {
            Family::Claude(version) => (FIRST_THINKING_CLAUDE..CLAUDE_WITHOUT_DIALS).contains(&version),
            Family::Gemini(version) => self.is_hosted && version < (3, 0),
            _ => provider == Provider::Anthropic,
        };
        let thinking_budget = tuning.thinking_budget.filter(|_| has_budget);
        let has_effort = self.may_reason()
            && if self.is_hosted { thinking_budget.is_none() } else { provider == Provider::OpenAi };
        let samples = self.takes_sampling(tuning);
        Tuning {
            temperature: tuning
                .temperature
                .filter(|_| samples && (self.is_hosted || provider != Provider::OpenAi)),
            top_p: tuning.top_p.filter(|_| samples),
            reasoning_effort: tuning.reasoning_effort.filter(|_| has_effort),
            thinking_budget,
            ..tuning.clone()
        }
    }

    /// Whether anthropic's API takes an effort for it, and not only a budget.
    pub fn takes_adaptive_thinking(&self) -> bool {
        matches!(self.family(), Family::Claude(version) if version >= (4, 6))
    }

    fn may_reason(&self) -> bool {
        match self.family() {
            Family::Claude(version) => version >= FIRST_THINKING_CLAUDE,
            family @ Family::Gpt(_) => family.is_gpt_reasoner(),
            _ => true,
        }
    }

    /// Whether it takes `temperature` and `top_p`.
    fn takes_sampling(&self, tuning: &Tuning) -> bool {
        let is_named = |words: &[&str]| words.iter().any(|word| self.name.contains(word));
        match self.family() {
            Family::Claude(version) => version < CLAUDE_WITHOUT_DIALS,
            // These reason only when they are asked to.
            Family::Gpt((5, 1..=4)) => {
                tuning.reasoning_effort.is_none() && !is_named(&["-pro", "-codex", "-chat"])
            }
            family => !family.is_gpt_reasoner(),
        }
    }

    fn can_be_forced(&self) -> bool {
        match self.family() {
            Family::Claude((5, 5)) if self.name.contains("haiku") => true,
            Family::Claude(version) => version < (5, 1),
            _ => self.provider.is_some() || !self.parts().0.starts_with("ollama"),
        }
    }
}

impl AgentSpec {
    #[expect(clippy::too_many_lines, reason = "it is one table of rules")]
    pub(super) fn tuning_problems(&self) -> impl Iterator<Item = String> {
        let tuning = &self.tuning;
        // The rules for a missing model are those of a provider that the server calls.
        let unnamed = Model::server("");
        let models = &self.model.as_ref().unwrap_or(&unnamed).chain;
        let is_hosted = self.has_hosted_model();
        let none_takes =
            |has: fn(&Tuning) -> bool| has(tuning) && !models.iter().any(|model| has(&model.taken(tuning)));
        let on_anthropic = |has: fn(&Tuning) -> bool| {
            models.iter().any(|model| model.is_anthropics() && has(&model.taken(tuning)))
        };
        let has_temperature = |tuning: &Tuning| tuning.temperature.is_some();
        let thinks = tuning.thinking_budget.is_some() || (is_hosted && tuning.reasoning_effort.is_some());
        let is_forced = matches!(tuning.tool_choice, Some(ToolChoice::Required | ToolChoice::Tool(_)));
        // A hosted model's default makes room for any budget.
        let limit = if is_hosted { self.max_tokens.unwrap_or(u32::MAX) } else { self.max_tokens() };
        let needs_host =
            tuning.top_p.is_some() || !tuning.stop_sequences.is_empty() || tuning.tool_choice.is_some();
        let rules = [
            (
                tuning.temperature.is_some_and(|temperature| !(0.0..=2.0).contains(&temperature)),
                "`temperature` must be from 0 to 2",
            ),
            (
                on_anthropic(|tuning| tuning.temperature.is_some_and(|temperature| temperature > 1.0)),
                "anthropic takes a `temperature` from 0 to 1",
            ),
            (
                none_takes(has_temperature),
                if is_hosted || on_anthropic(|_| true) {
                    "Claude from 4.7 on and openai's models that reason take no `temperature`; drop it"
                } else {
                    "the server never sends `temperature` to openai; drop it"
                },
            ),
            (
                is_hosted && none_takes(|tuning| tuning.top_p.is_some()),
                "Claude from 4.7 on and openai's models that reason take no `top_p`; drop it",
            ),
            (
                tuning.temperature.is_some() && thinks && (!is_hosted || on_anthropic(has_temperature)),
                "thinking fixes `temperature` at 1; drop one of the two",
            ),
            (
                none_takes(|tuning| tuning.reasoning_effort.is_some()),
                if !models.iter().any(ModelSpec::may_reason) {
                    "this model does not reason; drop `reasoning_effort`"
                } else if is_hosted {
                    "`thinking_budget` takes the place of `reasoning_effort`; drop one of the two"
                } else {
                    "`reasoning_effort` is offered only for openai; drop it"
                },
            ),
            (
                none_takes(|tuning| tuning.thinking_budget.is_some()),
                if is_hosted {
                    "`thinking_budget` is offered only for anthropic from Claude 3.7 to 4.6, and gemini before 3; use `reasoning_effort`"
                } else {
                    "`thinking_budget` is offered only for anthropic, from Claude 3.7 to 4.6; drop it"
                },
            ),
            (
                tuning.thinking_budget.is_some_and(|tokens| !(MIN_THINKING_BUDGET..limit).contains(&tokens)),
                "`thinking_budget` must be at least 1024, and below `max_tokens`",
            ),
            (
                limit <= MIN_THINKING_BUDGET
                    && models.iter().any(|model| {
                        model.is_anthropics()
                            && !model.takes_adaptive_thinking()
                            && model.taken(tuning).reasoning_effort.is_some()
                    }),
                "this model thinks for at least 1024 tokens; raise `max_tokens`, or drop `reasoning_effort`",
            ),
            (needs_host && !is_hosted, "`top_p`, `stop_sequences` and `tool_choice` need `Model::hosted`"),
            (tuning.top_p.is_some_and(|share| !(0.0..=1.0).contains(&share)), "`top_p` must be from 0 to 1"),
            (
                on_anthropic(|tuning| tuning.top_p.is_some())
                    && tuning
                        .top_p
                        .is_some_and(|share| tuning.temperature.is_some() || (thinks && share < 0.95)),
                "anthropic takes no `top_p` beside `temperature`, and none below 0.95 while it thinks; drop it",
            ),
            (
                !tuning.stop_sequences.is_empty()
                    && is_hosted
                    && models.iter().any(|model| {
                        let is_usual = model.family().is_gpt_reasoner() || model.parts().0 == "openai_resp";
                        model.api.map_or(is_usual, |api| api == ModelApi::Responses)
                    }),
                "openai's reasoning models take no `stop_sequences`, nor does the Responses API; drop them",
            ),
            (tuning.stop_sequences.iter().any(String::is_empty), "a stop sequence is empty; drop it"),
            (
                is_forced && !models.iter().all(ModelSpec::can_be_forced),
                "Claude from 5.1 on and ollama cannot be made to call a tool; drop `tool_choice`, and ask for the call in the instructions",
            ),
            (
                is_forced && thinks && on_anthropic(|_| true),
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
