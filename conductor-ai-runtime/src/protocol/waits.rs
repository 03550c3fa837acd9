//! The calls of a wait for approval, and the decisions on them.

use std::collections::BTreeMap;

use conductor_ai::ToolCall;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Deserialize)]
pub(crate) struct ShownCall {
    #[serde(flatten)]
    pub call: ToolCall,
    /// Among all the calls of its turn.
    #[serde(default)]
    pub index: usize,
    /// Its tool always needs approval.
    #[serde(default)]
    pub always: bool,
    /// These two are as in [`Progress`](super::record::Progress).
    #[serde(default)]
    pub asks: bool,
    pub review: Option<String>,
}

/// One that approves has neither a denial nor arguments.
#[derive(Serialize, Deserialize)]
pub(crate) struct CallDecision {
    pub index: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denial: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
}

impl CallDecision {
    /// From the denials and the new arguments, by the index of each call.
    pub fn all(denials: &BTreeMap<usize, String>, arguments: &BTreeMap<usize, Value>) -> Vec<Self> {
        let decision = |index: &usize| Self {
            index: *index,
            denial: denials.get(index).cloned(),
            arguments: arguments.get(index).cloned(),
        };
        denials.keys().chain(arguments.keys()).map(decision).collect()
    }
}
