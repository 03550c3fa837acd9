//! The agent: its instructions, its guardrails and its limits.

use std::time::Duration;

use conductor_ai::{Agent, Budget, BuildError, Compaction, Guardrail, OnDeadline};

use crate::orders::Orders;

/// The name under which the worker deploys the agent and the web process starts it.
pub const NAME: &str = "support";

/// Builds the agent for a `provider/model`.
pub fn build(model: &str, orders: Orders) -> Result<Agent, BuildError> {
    let cards = Guardrail::deny_pattern("cards", r"\b\d(?:[ -]?\d){12,18}\b").replace_with("[card]");
    let emails = Guardrail::deny_pattern("emails", r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+").replace_with("[email]");
    Agent::builder(NAME)
        .model(model)
        .instructions("You are a shop's support chat. Look an order up before you refund it.")
        .input_guardrail(cards)
        .input_guardrail(emails)
        .tools(orders)
        .budget(Budget::new().total_tokens(100_000).tool_calls(12))
        .wait_deadline(Duration::from_secs(24 * 60 * 60), OnDeadline::Deny)
        .compaction(Compaction::above_tokens(20_000))
        .build()
}
