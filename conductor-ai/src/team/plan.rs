//! The calls that a plan-execute team makes.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::ToolCall;

/// The most calls in a [`Plan`].
pub const MAX_PLAN_STEPS: u32 = 200;

/// Tool calls, in the order in which they run. A run that is given one asks no planner.
///
/// Its serde form is the JSON that a planner writes.
///
/// ```
/// use conductor_ai::{Plan, ToolCall};
/// use serde_json::json;
///
/// let plan = Plan::new()
///     .then(ToolCall::new("order", "find_order", json!({"id": 7})))
///     .alongside(ToolCall::new("rate", "exchange_rate", json!({"to": "EUR"})))
///     .then(ToolCall::new("sum", "convert", json!({"amount": Plan::result("order/total"), "rate": Plan::result("rate")})));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Plan {
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Step {
    #[serde(flatten)]
    call: ToolCall,
    #[serde(default)]
    parallel: bool,
}

impl Plan {
    /// Without steps yet. It may have 200.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a call that runs once all earlier ones have succeeded.
    pub fn then(mut self, call: ToolCall) -> Self {
        self.steps.push(Step { call, parallel: false });
        self
    }

    /// Adds a call that runs at the same time as the one before it.
    pub fn alongside(mut self, call: ToolCall) -> Self {
        self.steps.push(Step { call, parallel: true });
        self
    }

    /// Stands, among arguments, for the result of an earlier call: its id, and then a JSON pointer.
    pub fn result(path: &str) -> Value {
        json!({"$ref": path})
    }
}
