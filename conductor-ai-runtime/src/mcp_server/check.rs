//! What keeps tools from being served: all that would have no effect outside a run.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::__runtime::{ToolKind, ToolSpec, Values, tool_problems, tool_spec};
use conductor_ai::{Secret, ToolDef};

pub(super) fn problems(
    name: &str,
    tools: &[ToolDef],
    credentials: &BTreeMap<String, Secret>,
    values: &Values,
) -> Vec<String> {
    let mut problems = Vec::new();
    if name.trim().is_empty() {
        problems.push("its name is empty; give it one".to_owned());
    }
    if tools.is_empty() {
        problems.push("it has no tools; give it some".to_owned());
    }
    let mut names = BTreeSet::new();
    for tool in tools {
        let name = tool.name();
        if !names.insert(name) {
            problems.push(format!("two different tools are named `{name}`; rename one with `with_name`"));
        }
        let own = tool_problems(tool);
        // A declared name that is refused may be a pasted secret.
        let unsupplied = if own.is_empty() { unsupplied(tool_spec(tool), credentials) } else { Vec::new() };
        problems.extend(own);
        let unprovided = tool_spec(tool).needs.unprovided(values, "McpServer::provide");
        let needs = needs_of_a_run(tool_spec(tool)).chain(unsupplied).chain(unprovided);
        problems.extend(needs.map(|need| format!("tool `{name}`: {need}")));
    }
    let is_declared = |name: &String| tools.iter().any(|tool| tool_spec(tool).credentials.contains(name));
    problems.extend(credentials.keys().filter(|name| !is_declared(name)).map(|name| {
        format!("no tool declares the credential `{name}`; add it to a tool's `credentials`, or drop it")
    }));
    problems
}

fn needs_of_a_run(tool: &ToolSpec) -> impl Iterator<Item = String> {
    let rules = [
        (!matches!(tool.kind, ToolKind::Local(_)), "it has no Rust body; leave it out"),
        (
            tool.approval_required || tool.approval_when.is_some(),
            "it needs approval, which only an agent's run can wait for; leave it out",
        ),
        (
            !tool.input_guardrails.is_empty() || !tool.output_guardrails.is_empty(),
            "it has a guardrail, which only an agent's run applies; leave it out, or check in its body",
        ),
    ];
    let of_state = tool.needs.state_keys.iter().map(|key| {
        format!(
            "it takes the state's `{key}`, which only an agent's run has; leave it out, or take an `Option`"
        )
    });
    rules
        .into_iter()
        .filter(|(is_broken, _)| *is_broken)
        .map(|(_, problem)| problem.to_owned())
        .chain(of_state)
}

fn unsupplied(tool: &ToolSpec, credentials: &BTreeMap<String, Secret>) -> Vec<String> {
    let is_missing =
        |name: &&String| credentials.get(*name).is_none_or(|secret| secret.expose().trim().is_empty());
    let problem =
        |name| format!("nothing supplies its credential `{name}`; give a value to `McpServer::credential`");
    tool.credentials.iter().filter(is_missing).map(problem).collect()
}
