//! The agent: its instructions, its guardrails and the type of its answer.

use conductor_ai::{Agent, BuildError, Guardrail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::orders::Orders;

/// The name under which the worker deploys the agent and the web process starts it.
pub const NAME: &str = "support";

/// How a ticket was resolved.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
pub struct Answer {
    /// The reply to the customer, with the receipt and its signature if there is one.
    pub reply: String,
    /// Whether a person should follow up.
    pub escalate: bool,
}

/// Builds the agent for a `provider/model`.
pub fn build(model: &str, orders: Orders) -> Result<Agent, BuildError> {
    let cards = Guardrail::deny_pattern("cards", r"\b\d(?:[ -]?\d){12,18}\b").replace_with("[card]");
    let emails = Guardrail::deny_pattern("emails", r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+").replace_with("[email]");
    Agent::builder(NAME)
        .model(model)
        .instructions("You answer a shop's support tickets. Look an order up before you refund it.")
        .input_guardrail(cards)
        .input_guardrail(emails)
        .tools(orders)
        .answer_type::<Answer>()
        .max_turns(10)
        .build()
}
