//! Holds an agent to its own budget, and to those of all above it.

use conductor_ai::RunUsage;

use super::{Facts, Program, Run, View};
use crate::Outcome;
use crate::journal::{End, Task};
use crate::protocol::budget::{Next, excess};

impl View<'_> {
    /// For a `task` that calls a model.
    pub(super) fn begin_if_affordable(self, task: Task) -> Facts {
        self.end_over_budget(Next::ModelCall).unwrap_or_else(|| self.begin(task))
    }

    pub(super) fn end_over_budget(self, next: Next) -> Option<Facts> {
        self.upwards().find_map(|above| {
            match excess(above.program.budget.as_ref()?, &above.agent.used, next) {
                Ok(found) => found.map(|(limit, reason)| above.end_as(Outcome::OverBudget { limit }, reason)),
                Err(problem) => Some(self.cut_short(End::new(Outcome::Failed, problem))),
            }
        })
    }
}

impl Run {
    /// What user code is told. The cost is at the prices of the outermost budget that has them all.
    pub fn usage(&self, program: &Program) -> RunUsage {
        let mut usage = RunUsage::default();
        let Some(used) = self.root().map(|root| &root.used) else { return usage };
        let budgets = self.open.iter().filter_map(|id| self.agents[id].program(program)?.budget.as_ref());
        usage.cost = budgets.into_iter().find_map(|budget| budget.cost_of(&used.tokens).ok());
        (usage.tokens, usage.tool_calls) = (used.total(), used.tool_calls);
        usage
    }
}
