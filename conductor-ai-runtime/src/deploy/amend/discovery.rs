//! The tools of MCP servers.
//!
//! The server lists them at the start of a run. It then ignores filters and approvals, may have a
//! model drop tools, and fills in any secret that a description names. Here its listing is kept, or
//! done by our worker for a server that needs a session, and one sealed catalog is made of it.

use std::collections::BTreeMap;

use conductor_ai::__runtime::{AgentSpec, Headers, McpServer, McpSpec, ToolKind, ToolSpec, tool_spec};
use serde_json::{Value, json};

use super::chain::Chain;
use super::compiled::{Compiled, Surprise};
use super::script::Script;
use super::{calls, ending};
use crate::deploy::workflow::{Step, at};
use crate::payload::{AMENDED_CALL, FORMAT};
use crate::sealed::seal;

pub(super) fn add(run: &mut Chain<'_>, compiled: &mut Compiled, llm: &mut Step) -> Result<(), Surprise> {
    let sources = run.agent.tools.iter().map(tool_spec);
    let sources: Vec<_> = sources
        .filter_map(|tool| if let ToolKind::Mcp(mcp) = &tool.kind { Some((tool, mcp)) } else { None })
        .collect();
    if sources.is_empty() {
        return Ok(());
    }
    require_secrets(run, sources.iter().map(|(tool, _)| *tool));
    let mut listings = Vec::new();
    for (index, (tool, mcp)) in sources.iter().enumerate() {
        let step = listing(compiled.take(&format!("list_mcp_{index}"), "LIST_MCP_TOOLS")?, run, tool, mcp);
        listings.push(step.at("output"));
        run.steps.push(step);
    }
    let sources: Vec<_> =
        sources.iter().map(|(tool, mcp)| json!({"name": tool.name, "only": mcp.only})).collect();
    let script = Script::new(include_str!("js/catalog.js"))
        .config(&json!({"sources": sources, "fixed": known_tools(run.agent)}));
    run.admit("catalog", script, json!({"listings": listings}));
    ending::exit_if_ended(run, "catalog_exit");
    let offer = run.inline("offer", Script::new(include_str!("js/offer.js")), Value::Null);
    llm.inputs.insert("tools".to_owned(), at(&offer, "output.result.tools").into());
    run.catalog = at(&offer, "output.result.catalog");
    Ok(())
}

/// The tools that need no discovery, as a model is offered them.
pub(super) fn known_tools(agent: &AgentSpec) -> Vec<Value> {
    let model = agent.model.as_deref().unwrap_or_default();
    let known = agent.tools.iter().map(tool_spec).filter(|tool| !matches!(tool.kind, ToolKind::Mcp(_)));
    known.map(|tool| json!({"name": tool.name, "description": tool.description, "inputSchema": tool.schema_for(model)})).collect()
}

/// The server would send a header without its secret.
fn require_secrets<'a>(run: &mut Chain<'_>, tools: impl Iterator<Item = &'a ToolSpec>) {
    let secrets = calls::secrets(run.agent, tools);
    if !secrets.is_empty() {
        let check = run.inline(
            "check_secrets",
            Script::new(include_str!("js/check_secrets.js")),
            json!({"secrets": secrets}),
        );
        run.record = at(&check, "output.result.record");
        ending::exit_if_ended(run, "secrets_exit");
    }
}

fn listing(mut servers: Step, run: &Chain<'_>, tool: &ToolSpec, mcp: &McpSpec) -> Step {
    if let (McpServer::Url(url), false) = (&mcp.server, mcp.hosted) {
        servers.inputs.clear();
        return servers
            .with_inputs(json!({"mcpServer": url, "headers": with_secret_references(&mcp.headers)}));
    }
    let info = json!({"format": FORMAT, "credentials": run.agent.credentials_of(tool)});
    let step = Step::new("SIMPLE", servers.reference, json!({"_agent_call": seal(&info)}))
        .with("description", AMENDED_CALL);
    Step { name: tool.name.clone(), ..step }
}

pub(super) fn with_secret_references(headers: &Headers) -> BTreeMap<&str, String> {
    headers.filled(|name| at("workflow.secrets", name)).collect()
}
