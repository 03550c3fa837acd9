//! Makes an agent a flow.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::AgentBuilder;
use crate::callback::Position;
use crate::flow::FlowSpec;
use crate::guardrail::Check;
use crate::model::Tuning;
use crate::spec::AgentSpec;
use crate::{Agent, Flow, FlowError};

impl AgentBuilder {
    /// Makes `function` the agent's loop, in place of a model. It takes its steps with the [`Flow`].
    ///
    /// Its input is the run's prompt: a `String` as it is, and any other type from JSON. So is its answer.
    ///
    /// ```
    /// use conductor_ai::{Agent, Flow};
    ///
    /// let reviewer = Agent::builder("reviewer").model("provider/model").build()?;
    /// let review = Agent::builder("review")
    ///     .uses([&reviewer])
    ///     .flow(async |flow: Flow, texts: Vec<String>| {
    ///         let notes = flow.map(texts, 8, async |flow, text| flow.agent("reviewer", text).await).await?;
    ///         Ok(if flow.ask::<bool>("Keep the notes?").await? { notes } else { Vec::new() })
    ///     })
    ///     .build()?;
    /// # Ok::<(), conductor_ai::BuildError>(())
    /// ```
    pub fn flow<Input, Answer, F, Fut>(mut self, function: F) -> Self
    where
        F: FnOnce(Flow, Input) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<Answer, FlowError>> + Send + 'static,
        Input: DeserializeOwned + JsonSchema + 'static,
        Answer: Serialize + 'static,
    {
        if self.spec.flow.replace(FlowSpec::new(function)).is_some() {
            self.problems.push("`flow` is given twice; keep one".to_owned());
        }
        self
    }

    /// Adds agents and flows that its [`flow`](Self::flow) can run by their names.
    pub fn uses<'a>(mut self, agents: impl IntoIterator<Item = &'a Agent>) -> Self {
        for agent in agents {
            if !self.spec.used.contains(agent) {
                self.spec.used.push(agent.clone());
            }
        }
        self
    }
}

impl AgentSpec {
    pub(super) fn flow_problems(&self) -> Vec<String> {
        if self.flow.is_none() {
            let problem =
                "only a `flow` can run the agents that it `uses`; add one, or make each a `ToolDef::agent`";
            return Vec::from_iter((!self.used.is_empty()).then(|| problem.to_owned()));
        }
        let mut guardrails = self.input_guardrails.iter().chain(&self.output_guardrails);
        let has_judge = guardrails.any(|guardrail| matches!(guardrail.check, Check::Model { .. }));
        let settings = [
            (self.team.is_some(), "members"),
            (self.model.is_some(), "a model"),
            (!self.instructions.is_empty() || self.computed_instructions.is_some(), "instructions"),
            (self.tuning != Tuning::default() || self.max_tokens.is_some(), "the settings of a model"),
            (self.model_timeout.is_some() && !has_judge, "`model_timeout`"),
            (
                self.hooks.has(Position::BeforeModel) || self.hooks.has(Position::AfterModel),
                "hooks on model calls",
            ),
            (self.max_turns.is_some(), "`max_turns`"),
            (self.compaction.is_some(), "`compaction`"),
            (self.until.is_some(), "`until`"),
            (self.answer_type.is_some(), "`answer_type`"),
            (self.tools.iter().any(|tool| tool.0.on_demand), "tools on demand"),
        ];
        let idle = settings.into_iter().filter(|(is_set, _)| *is_set);
        let idle = idle
            .map(|(_, what)| format!("a flow has no use for {what}; give that to an agent that it `uses`"));
        let twice = self.used.iter().enumerate().filter(|(index, agent)| {
            self.used[..*index].iter().any(|earlier| earlier.name() == agent.name())
        });
        idle.chain(twice.map(|(_, agent)| format!("it uses two agents named `{}`; rename one", agent.name())))
            .collect()
    }
}
