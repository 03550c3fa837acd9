//! The server's own workflow, for `Config::amendments(false)`.

use conductor_ai::__runtime::{AgentConfig, AgentSpec, Duty, ModelSpec, ToolKind, tool_spec};
use serde_json::{Value, json};

use crate::client::Api;
use crate::protocol::sealed::literal;
use crate::workflow::{Resolved, stamp};
use crate::{Error, ErrorKind, Result};

pub(super) async fn compile(api: &Api, agent: &AgentSpec) -> Result<Value> {
    let mut workflow = api.compile(&literal(json!(AgentConfig::new(agent)))).await?;
    if !workflow["metadata"].is_object() {
        return Err(Error::new(
            ErrorKind::Server,
            "the server compiled no agent; check CONDUCTOR_SERVER_URL",
        ));
    }
    stamp(agent, &Resolved::default(), None).put_on(&mut workflow);
    Ok(workflow)
}

/// Refuses each option that the server would accept and then ignore or get wrong.
pub(super) fn check(agent: &AgentSpec) -> Result<(), String> {
    let tools = || agent.tools.iter().map(tool_spec);
    if agent.has_hosted_model() {
        return Err("a hosted model, which a plain string names, cannot take effect with `Config::amendments(false)`; \
                    write `Model::server(..)`, or turn amendments on"
            .to_owned());
    }
    let has_hooks = agent.jobs().iter().any(|job| matches!(job.duty, Duty::Hook { .. }));
    let options = [
        (has_hooks, "callbacks and guardrails on tools, `approval_when` and `until`"),
        (
            !agent.input_guardrails.is_empty() || !agent.output_guardrails.is_empty(),
            "guardrails and `answer_type`",
        ),
        (tools().any(|tool| tool.approval_required), "`approval_required`"),
        (tools().any(|tool| !matches!(tool.kind, ToolKind::Local(_) | ToolKind::External)), "built-in tools"),
        (agent.on_demand_task().is_some(), "`tools_on_demand`"),
        (tools().any(|tool| tool.sequential), "`sequential`"),
        (agent.budget.is_some(), "`budget`"),
        (agent.computed_instructions.is_some(), "`instructions_from`"),
        (agent.timeout.is_some(), "`timeout`"),
        (agent.model_timeout.is_some(), "`model_timeout`"),
        (agent.compacts_above().is_some(), "`compaction`"),
        (
            agent.own_models().any(ModelSpec::has_own_retry_time) || agent.own_models().count() > 1,
            "`retry_for` and `fallback`",
        ),
        (agent.team.is_some(), "teams"),
        (agent.is_stateful(), "`stateful`"),
        (!agent.credentials.is_empty(), "the agent's `credentials`"),
    ];
    let needed: Vec<&str> =
        options.into_iter().filter(|(is_used, _)| *is_used).map(|(_, option)| option).collect();
    if needed.is_empty() {
        return Ok(());
    }
    Err(format!(
        "{} cannot take effect with `Config::amendments(false)`; turn amendments on",
        needed.join(", ")
    ))
}
