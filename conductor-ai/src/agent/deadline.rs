//! How long an agent waits for a person or a message.

use std::time::Duration;

use super::AgentBuilder;
use crate::guardrail::{GuardrailSpec, Scope};
use crate::spec::{AgentSpec, TaskKind};
use crate::team::StrategyKind;
use crate::{OnDeadline, OnFail, ToolDef};

impl AgentBuilder {
    /// Gives each of this agent's waits a deadline, `after` it opens.
    ///
    /// It is stored with the run. If no process is up then, it takes effect when one next looks at the run.
    pub fn wait_deadline(mut self, after: Duration, then: OnDeadline) -> Self {
        self.spec.wait_deadline = Some((after, then));
        self
    }
}

impl AgentSpec {
    pub(super) fn deadline_problem(&self) -> Option<String> {
        let problem = match self.wait_deadline? {
            (Duration::ZERO, _) => "`wait_deadline` is 0; leave it out to have none",
            _ if !self.may_wait() => {
                "it has no wait of its own for `wait_deadline` to end; give that to the agent which has"
            }
            _ => return None,
        };
        Some(problem.to_owned())
    }

    fn may_wait(&self) -> bool {
        let waits = |tool: &ToolDef| {
            tool.0.may_need_approval()
                || tool.0.is_task(TaskKind::Human)
                || tool.0.is_task(TaskKind::Messages)
        };
        let asks = |guardrails: &[GuardrailSpec], scope| {
            guardrails.iter().any(|guardrail| guardrail.otherwise(scope) == OnFail::AskHuman)
        };
        self.flow.is_some()
            || self.tools.iter().any(waits)
            || asks(&self.input_guardrails, Scope::AgentInput)
            || asks(&self.output_guardrails, self.output_scope())
            || self.team.as_ref().is_some_and(|team| matches!(team.strategy, StrategyKind::Manual(_)))
    }
}
