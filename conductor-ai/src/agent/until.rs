//! The stop condition of an agent that is no team.

use super::AgentBuilder;
use crate::Condition;
use crate::spec::{AgentSpec, ToolKind};

/// The name by which a workflow of an earlier format says that it counts on a worker to apply it.
pub const UNTIL: &str = "agent.until";

impl AgentBuilder {
    /// Ends the run once `condition` holds after a turn in which a call has succeeded, without asking the model again.
    ///
    /// The answer is then a result of that turn, as text: the last one of a tool that the condition names, or else
    /// the last of all. That is also the answer which the condition looks at.
    ///
    /// ```
    /// use conductor_ai::{Agent, Condition, ToolDef};
    ///
    /// let agent = Agent::builder("fixer")
    ///     .model("provider/model")
    ///     .tool(ToolDef::external("run_tests", "Run the tests."))
    ///     .until(Condition::tool_result("run_tests", "all passed"))
    ///     .build()?;
    /// # Ok::<(), conductor_ai::BuildError>(())
    /// ```
    pub fn until(mut self, condition: Condition) -> Self {
        self.spec.until = Some(condition.0);
        self
    }
}

impl AgentSpec {
    pub(super) fn until_problem(&self) -> Option<String> {
        let test = self.until.as_ref()?;
        let is_discovering = self.tools.iter().any(|tool| matches!(tool.0.kind, ToolKind::Mcp(_)));
        let is_unknown = |name: &&str| !is_discovering && self.tools.iter().all(|tool| tool.name() != *name);
        Some(if self.team.is_some() {
            "a team takes its condition in `Turns::until` or in its `Gates`; move it there".to_owned()
        } else if self.tools.is_empty() {
            "`until` is applied after tool calls, and it has no tools; add one or drop the condition"
                .to_owned()
        } else if !self.output_guardrails.is_empty() || self.answer_type.is_some() {
            "`until` makes a tool's result the answer, which neither an output guardrail nor `answer_type` would check; \
             put the guardrail on the tool"
                .to_owned()
        } else {
            format!(
                "`until` names the tool `{}`, which it does not have",
                test.tools().into_iter().find(is_unknown)?
            )
        })
    }
}
