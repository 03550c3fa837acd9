//! Running a turn's tool calls.
//!
//! The server's script chooses each call's task. It also lets `${..}` in arguments be expanded,
//! encodes URLs twice and fixes the retries. Here it is wrapped, and the tasks that it returns are
//! filled in. The results are read from the tasks themselves, since the join drops a failure's reason.

use std::collections::BTreeMap;

use conductor_ai::__runtime::{AgentSpec, ToolKind, ToolSpec, tool_spec};
use serde_json::{Value, json};

use super::chain::Chain;
use super::compiled::{Compiled, Surprise};
use super::script::Script;
use crate::deploy::register::REDELIVERIES;
use crate::deploy::workflow::at;
use crate::payload::{AMENDED_CALL, FORMAT, MAX_RESULT_BYTES};

pub(super) fn add(chain: &mut Chain<'_>, compiled: &mut Compiled) -> Result<(), Surprise> {
    let servers = compiled.take("enrich_tools", "INLINE")?;
    let expression =
        servers.inputs.get("expression").and_then(Value::as_str).filter(|code| code.contains("dynamicTasks"));
    let expression = expression.ok_or("its `enrich_tools` step makes no `dynamicTasks`")?;

    let tools: Vec<_> = chain.agent.tools.iter().map(|tool| settings(tool_spec(tool), chain.agent)).collect();
    let config =
        json!({"tools": tools, "format": FORMAT, "marker": AMENDED_CALL, "redeliveries": REDELIVERIES});
    let script = Script::new(include_str!("js/enrich_tools.js"))
        .config(&config)
        .define("serverTasks", &format!("($) => {expression}"));
    let enrich = chain.inline(
        "enrich_tools",
        script,
        json!({"context": chain.context, "secrets": secrets(chain.agent)}),
    );

    let tasks = json!({"dynamicTasks": at(&enrich, "output.result.dynamicTasks")});
    chain.steps.push(compiled.take("fork", "FORK_JOIN_DYNAMIC")?.with_inputs(tasks));
    chain.steps.push(compiled.take("fork_join", "JOIN")?);

    let inputs = json!({
        "plan": at(&enrich, "output.result.plan"),
        "tasks": format!("${{{}}}", at(&enrich, "output.result.selector")),
    });
    chain.admit(
        "results",
        Script::new(include_str!("js/results.js")).config(&json!({"maxBytes": MAX_RESULT_BYTES})),
        inputs,
    );
    Ok(())
}

fn settings(tool: &ToolSpec, agent: &AgentSpec) -> Value {
    let (kind, options) = match &tool.kind {
        ToolKind::Local(_) => ("local", Value::Null),
        ToolKind::External => ("external", Value::Null),
        ToolKind::Http(http) => {
            let (method, url, headers, query) = (&http.method, &http.url, &http.headers, &http.query);
            ("http", json!({"method": method, "url": url, "headers": headers, "query": query}))
        }
    };
    let guide = (!tool.is_hosted()).then(|| tool.guide());
    json!({"name": tool.name, "kind": kind, "options": options, "guide": guide, "credentials": agent.credentials_of(tool)})
}

/// The secrets of the tools that the server runs. The script sees whether each is set; the stored
/// input keeps the reference.
fn secrets(agent: &AgentSpec) -> BTreeMap<String, String> {
    let tools =
        agent.tools.iter().map(tool_spec).filter(|tool| !tool.is_hosted() && tool.kind != ToolKind::External);
    tools
        .flat_map(|tool| agent.credentials_of(tool))
        .map(|name| (name.clone(), at("workflow.secrets", &name)))
        .collect()
}
