//! What the server's own workflow cannot do.

use conductor_ai::__runtime::{AgentSpec, Duty, ToolKind, tool_spec};

/// Refuses each option that the server would accept and then ignore or get wrong.
pub(super) fn check(agent: &AgentSpec) -> Result<(), String> {
    let tools = || agent.tools.iter().map(tool_spec);
    let has_hooks = agent.blueprint().jobs.iter().any(|job| matches!(job.duty, Duty::Hook { .. }));
    let options = [
        (has_hooks, "callbacks and guardrails on tools"),
        (
            !agent.input_guardrails.is_empty() || !agent.output_guardrails.is_empty(),
            "guardrails and `answer_type`",
        ),
        (tools().any(|tool| tool.approval_required), "`approval_required`"),
        (tools().any(|tool| !matches!(tool.kind, ToolKind::Local(_) | ToolKind::External)), "built-in tools"),
        (agent.computed_instructions.is_some(), "`instructions_from`"),
        (agent.timeout.is_some(), "`timeout`"),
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
