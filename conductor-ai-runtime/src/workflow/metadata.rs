//! What a workflow tells the server's agent API, and our own deploys, of its agent.

use std::collections::BTreeSet;

use conductor_ai::__runtime::{AgentConfig, AgentSpec, Job};
use serde_json::{Value, json};

use super::resolved::Resolved;
use crate::protocol::stamp::Stamp;

/// `format` is `None` for a workflow that the server compiles.
pub(crate) fn stamp(agent: &AgentSpec, resolved: &Resolved, format: Option<u32>) -> Stamp {
    Stamp {
        fingerprint: None,
        format,
        tasks: agent
            .jobs()
            .into_iter()
            .map(|job| job.task)
            .chain(resolved.external_tasks().cloned())
            .collect(),
        stateful: agent.is_stateful(),
        plans: agent.team.as_ref().is_some_and(|team| team.planners().is_some()),
        attachments: agent.takes_attachments(),
    }
}

/// The agent's config, from which the server learns which tasks go to a run's domain.
///
/// By itself it would miss those of the agents below, and would send a stateful run's external
/// tools to a queue that only we poll.
pub(super) fn agent_def(agent: &AgentSpec, stamp: &Stamp) -> Value {
    let local: BTreeSet<String> =
        agent.jobs().into_iter().filter(Job::is_local).map(|job| job.task).collect();
    let routed = if stamp.stateful { &local } else { &stamp.tasks };
    let mut config = json!(AgentConfig::new(agent));
    if let Some(tools) = config["tools"].as_array_mut() {
        tools.retain(|tool| tool["toolType"] != "worker" || routed.iter().any(|task| tool["name"] == *task));
        // The one kind of entry that can name further tasks.
        tools.push(json!({"name": "conductor_ai_tasks", "toolType": "agent_tool", "config": {"workerNames": routed}}));
    }
    config
}
