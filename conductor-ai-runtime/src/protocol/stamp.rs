//! What a workflow's metadata says of it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const KEY: &str = "conductor_ai";

/// Our own entry in the metadata. That of a workflow which we did not deploy is the default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Stamp {
    /// Of all the rest of the workflow. A deploy adds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// Absent from a workflow that the server compiled.
    pub format: Option<u32>,
    /// The tasks that it hands to workers.
    pub tasks: BTreeSet<String>,
    pub stateful: bool,
    pub plans: bool,
    /// Whether its models can be shown files from memory.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub attachments: bool,
    /// The agent's `Program`, [encoded](super::codec). A workflow of an earlier format has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
}

impl Stamp {
    pub fn of(workflow: &Value) -> Self {
        Self::deserialize(&workflow["metadata"][KEY]).unwrap_or_default()
    }

    /// `workflow` and its metadata must be objects.
    pub fn put_on(&self, workflow: &mut Value) {
        workflow["metadata"][KEY] = json!(self);
    }
}

/// By the server's own rule.
pub(crate) fn is_agent(workflow: &Value) -> bool {
    let metadata = &workflow["metadata"];
    metadata["classifier"] == "agent" || metadata["agentDef"].is_object() || metadata["agent_sdk"].is_string()
}

pub(crate) fn is_team(workflow: &Value) -> bool {
    // In format 1, a team that runs plans lists no members.
    let members = workflow["metadata"]["agentDef"]["agents"].as_array();
    members.is_some_and(|members| !members.is_empty()) || Stamp::of(workflow).plans
}
