//! Gives an agent its budget, and marks the steps that it is checked before.

use std::sync::Arc;

use super::AgentBuilder;
use crate::Budget;
use crate::spec::{AgentSpec, Metering, Rates, ToolKind};

/// The task that checks budgets in a run of an earlier format.
pub(super) const CHECK_BUDGET: &str = "conductor_ai_budget";

impl AgentBuilder {
    /// Ends a run that has used this much, with the outcome `OverBudget`.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.spec.budget = Some(budget.0);
        self
    }
}

impl AgentSpec {
    pub(super) fn budget_problems(&self) -> Vec<String> {
        let Some(budget) = &self.budget else { return Vec::new() };
        let is_amount = |amount: f64| amount.is_finite() && amount >= 0.0;
        let is_price = |rates: &Rates| {
            [rates.input, rates.output, rates.cached, rates.cache_written].into_iter().all(is_amount)
        };
        let mut problems = Vec::new();
        if budget.tokens == Some(0) || budget.cost.is_some_and(|cost| cost == 0.0 || !is_amount(cost)) {
            problems.push(
                "a budget's tokens and cost must be above 0; leave one out to have no limit".to_owned(),
            );
        }
        for (model, _) in budget.prices.iter().filter(|(_, rates)| !is_price(rates)) {
            problems.push(format!("the price of `{model}` must be a number from 0"));
        }
        for agent in budget.cost.map(|_| self.tree()).unwrap_or_default() {
            let unpriced = agent.models().filter(|model| !budget.prices.contains_key(&model.name));
            problems.extend(unpriced.map(|model| {
                format!(
                    "its budget limits the cost, and has no price for `{}`; add one with `price`",
                    model.name
                )
            }));
        }
        problems
    }

    /// Marks the whole tree if any of it has a budget, so that an agent which is in it twice has one workflow.
    pub(super) fn spread_metering(&mut self) {
        let counts_calls =
            |agent: &Self| agent.budget.as_ref().is_some_and(|budget| budget.tool_calls.is_some());
        if self.any_in_tree(&|agent| agent.budget.is_some()) {
            self.meter(Metering { model_calls: true, tool_calls: self.any_in_tree(&counts_calls) });
        }
    }

    fn meter(&mut self, metering: Metering) {
        self.metering = metering;
        let tools = self.tools.iter_mut().filter(|tool| matches!(tool.0.kind, ToolKind::Agent(_)));
        let children = tools.filter_map(|tool| match &mut Arc::make_mut(&mut tool.0).kind {
            ToolKind::Agent(child) => Some(child),
            _ => None,
        });
        for below in
            self.team.iter_mut().flat_map(|team| &mut team.members).chain(&mut self.used).chain(children)
        {
            Arc::make_mut(&mut below.0).meter(metering);
        }
    }

    /// Whether it has a step of the task [`CHECK_BUDGET`]. A hosted model's own task checks before it calls.
    pub(super) fn has_budget_task(&self) -> bool {
        (self.metering.model_calls && self.models().any(|model| !model.is_hosted))
            || (self.metering.tool_calls && !self.tools.is_empty())
    }
}
