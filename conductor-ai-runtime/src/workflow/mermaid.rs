//! An agent as a Mermaid flowchart. Its labels are names, which `build()` has kept to plain words.

use conductor_ai::__runtime::{AgentSpec, ToolKind, agent_spec, tool_spec};

pub(super) fn chart(agent: &AgentSpec) -> String {
    let mut lines = vec!["flowchart TD".to_owned()];
    add_agent(&mut lines, agent);
    lines.join("\n  ") + "\n"
}

/// Gives its node, which is named after its line.
fn add_agent(lines: &mut Vec<String>, agent: &AgentSpec) -> usize {
    let node = lines.len();
    lines.push(format!("n{node}([\"{}{}\"])", agent.name, if agent.external { ": external" } else { "" }));
    for member in agent.members() {
        let member = add_agent(lines, agent_spec(member));
        lines.push(format!("n{node} ==>|\"member\"| n{member}"));
    }
    for tool in agent.tools.iter().map(tool_spec) {
        let below = match &tool.kind {
            ToolKind::Transfer(_) => continue,
            ToolKind::Agent(below) => add_agent(lines, agent_spec(below)),
            _ => {
                lines.push(format!("n{}[\"{}\"]", lines.len(), tool.name));
                lines.len() - 1
            }
        };
        lines.push(format!(
            "n{node} -->{} n{below}",
            if tool.may_need_approval() { "|\"approval\"|" } else { "" }
        ));
    }
    node
}
