//! What a flow's function has done.

use conductor_ai::__runtime::FlowRequest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{End, Millis};

/// One step of a flow. They are numbered in the order in which they are placed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    /// How many results the function had been given by then.
    pub after: usize,
    /// The index of its item in each `map` that it is within.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branch: Vec<usize>,
    pub request: FlowRequest,
}

/// The function has been given some results, one by one, and has gone on as far as it could.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Stride {
    /// By the flow's clock.
    pub time: Millis,
    /// The orders whose results those were. A sleep ends only here, so an answer that was taken before is never too late.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placed: Vec<Order>,
    /// Those that it no longer waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<usize>,
    /// The flow as its code is now, if that has an agent or a tool which the run began without.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Value>,
    /// Its answer, or an end that no retry would undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Result<String, End>>,
}

impl Order {
    /// The step that it is, for a person.
    pub fn name(&self) -> String {
        let step = match &self.request {
            FlowRequest::Agent { name, .. } => format!("the agent `{name}`"),
            FlowRequest::Call { name, .. } => format!("the call to `{name}`"),
            FlowRequest::Step(name) => format!("the step `{name}`"),
            FlowRequest::Ask { .. } => "the question".to_owned(),
            FlowRequest::Message => "the wait for a message".to_owned(),
            FlowRequest::Sleep(_) => "a sleep".to_owned(),
            FlowRequest::Random(_) => "a random number".to_owned(),
            FlowRequest::Patch(name) => format!("the patch `{name}`"),
        };
        let items: Vec<String> = self.branch.iter().map(usize::to_string).collect();
        if items.is_empty() { step } else { format!("{step} for item {}", items.join(".")) }
    }
}
