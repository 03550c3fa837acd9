//! Which tasks go to a run's domain.
//!
//! The server finds their names in its copy of the agent's config. That misses those of agents used
//! as tools, and would send a stateful run's external tools to a queue that only we poll.

use std::collections::BTreeSet;

use conductor_ai::__runtime::{AgentSpec, Job};
use serde_json::{Value, json};

use super::compiled::Surprise;
use crate::deploy::workflow::Workflow;

pub(super) fn list_tasks(workflow: &mut Workflow, agent: &AgentSpec, jobs: &[Job]) -> Result<(), Surprise> {
    if !workflow.metadata.get("agentDef").is_some_and(Value::is_object) {
        return Err("its metadata has no `agentDef`".to_owned());
    }
    let keeps_externals = !agent.is_stateful();
    let routed: BTreeSet<&str> =
        jobs.iter().filter(|job| job.is_local() || keeps_externals).map(|job| job.task.as_str()).collect();
    let copies = workflow
        .metadata
        .iter_mut()
        .filter(|(key, _)| ["agentDef", "normalizedAgentDef"].contains(&key.as_str()));
    for config in copies.filter_map(|(_, config)| config.as_object_mut()) {
        let mut tools = config.get("tools").and_then(Value::as_array).cloned().unwrap_or_default();
        tools.retain(|tool| tool["toolType"] != "worker" || routed.iter().any(|task| tool["name"] == *task));
        // The one kind of entry that can name further tasks.
        tools.push(json!({"name": "conductor_ai_tasks", "toolType": "agent_tool", "config": {"workerNames": routed}}));
        config.insert("tools".to_owned(), tools.into());
    }
    Ok(())
}
