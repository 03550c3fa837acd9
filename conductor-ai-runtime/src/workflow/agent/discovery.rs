//! The tools of MCP servers. They are listed at the start of a run, by the server or by our worker,
//! and make one catalog, to which filters and approvals apply.

use conductor_ai::__runtime::{AgentSpec, McpSpec, ToolKind, ToolSpec, tool_spec};
use serde_json::{Value, json};

use super::routes::{McpRequest, secrets};
use crate::protocol::FIRST_FORMAT;
use crate::protocol::payload::CALL_INFO;
use crate::protocol::sealed::seal;
use crate::protocol::step::{Part, Step};
use crate::workflow::chain::Chain;
use crate::workflow::ending::exit_if_ended;
use crate::workflow::expr::Expr;
use crate::workflow::model::tool_settings;
use crate::workflow::script::script;
use crate::workflow::task::{Kind, Task};

/// Adds the steps that list, if the agent has MCP servers. Gives all its tools, for the model's task.
pub(in crate::workflow) fn add(run: &mut Chain<'_>) -> Option<Expr> {
    let tools = run.agent.tools.iter().map(tool_spec);
    let servers: Vec<_> = tools
        .filter_map(|tool| if let ToolKind::Mcp(mcp) = &tool.kind { Some((tool, mcp)) } else { None })
        .collect();
    if servers.is_empty() {
        return None;
    }
    if let Some(secrets) = secrets(run.agent, servers.iter().map(|(tool, _)| *tool)) {
        let inputs = json!({"record": run.record, "secrets": secrets});
        let check = run.script(run.name(Step::CheckSecrets), script!("check_secrets"), inputs);
        run.record = check.returned("record");
        exit_if_ended(run, check.part(Part::Exit));
    }
    let listings = servers
        .iter()
        .enumerate()
        .map(|(index, (tool, mcp))| run.push(listing(run, index, tool, mcp)).output());
    let listings: Vec<_> = listings.collect();

    let sources: Vec<_> =
        servers.iter().map(|(tool, mcp)| json!({"name": tool.name, "only": mcp.only})).collect();
    let script = script!("catalog", json!({"sources": sources, "known": known_tools(run.agent)}));
    let catalog = run.name(Step::Catalog);
    run.admit(catalog.clone(), script, json!({"record": run.record, "listings": listings}));
    exit_if_ended(run, catalog.part(Part::Exit));

    let offer =
        run.script(run.name(Step::Offer), script!("offer", tool_settings()), json!({"record": run.record}));
    run.catalog = Some(offer.returned("catalog"));
    Some(offer.returned("tools"))
}

/// The tools that need no discovery, as a model is offered them.
pub(in crate::workflow) fn known_tools(agent: &AgentSpec) -> Vec<Value> {
    let model = agent.model.as_deref().unwrap_or_default();
    let known = agent.tools.iter().map(tool_spec).filter(|tool| !matches!(tool.kind, ToolKind::Mcp(_)));
    known.map(|tool| json!({"name": tool.name, "description": tool.description, "inputSchema": tool.schema_for(model)})).collect()
}

fn listing(run: &Chain<'_>, index: usize, tool: &ToolSpec, mcp: &McpSpec) -> Task {
    let name = run.name(Step::ListMcp(index));
    if let Some(request) = McpRequest::new(mcp) {
        return Task::new(name, Kind::ListMcpTools, json!(request));
    }
    // It is a call that names no tool.
    let info = json!({"format": FIRST_FORMAT, "credentials": run.agent.credentials_of(tool)});
    Task::new(name, Kind::ToolListing { tool: tool.name.clone() }, json!({CALL_INFO: seal(&info)}))
}
