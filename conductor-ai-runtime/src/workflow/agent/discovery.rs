//! The tools of MCP servers. They are listed at the start of a run, by the server or by our worker,
//! and make one catalog, to which filters and approvals apply.

use conductor_ai::__runtime::{AgentSpec, McpSpec, ToolKind, ToolSpec, needs_portable_schemas, tool_spec};
use serde_json::{Value, json};

use super::routes::{McpRequest, secrets};
use crate::protocol::FIRST_FORMAT;
use crate::protocol::model_call::{OfferedTool, with_settings};
use crate::protocol::payload::{CALL_INFO, LISTING_CONTEXT};
use crate::protocol::sealed::seal_sorted;
use crate::protocol::step::{Part, Step};
use crate::workflow::chain::Chain;
use crate::workflow::ending::exit_if_ended;
use crate::workflow::expr::Expr;
use crate::workflow::script::script;
use crate::workflow::task::{Kind, Task};

const PAGE_TIMEOUT_MILLISECONDS: u32 = 30_000;

/// Adds the steps that list, if the agent has MCP servers.
pub(in crate::workflow) fn add(run: &mut Chain<'_>) {
    let tools = run.agent.tools.iter().map(tool_spec);
    let servers: Vec<_> = tools
        .filter_map(|tool| if let ToolKind::Mcp(mcp) = &tool.kind { Some((tool, mcp)) } else { None })
        .collect();
    if servers.is_empty() {
        return;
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

    let pages = servers.iter().enumerate().map(|(index, (_, mcp))| {
        first_page(run, index, mcp).map(|task| run.push(task).output().field("response").field("body"))
    });
    let pages: Vec<_> = pages.collect();

    let source = |(tool, mcp): &(&ToolSpec, &McpSpec)| json!({"name": tool.name, "only": mcp.only, "prefix": mcp.prefix, "isOnDemand": tool.on_demand.then_some(true)});
    let sources: Value = servers.iter().map(source).collect();
    let agent = run.agent;
    let known = if agent.has_hosted_model() { portable_tools(agent) } else { known_tools(agent, "") };
    let is_portable = agent.own_models().any(|model| needs_portable_schemas(&model.name));
    let script = script!("catalog", json!({"sources": sources, "known": known, "isPortable": is_portable}));
    let catalog = run.name(Step::Catalog);
    run.admit(catalog.clone(), script, json!({"record": run.record, "listings": listings, "pages": pages}));
    exit_if_ended(run, catalog.part(Part::Exit));
    offer(run, &run.record.clone());
}

/// Gives a leg the tools that its `run` has discovered, if it has.
pub(in crate::workflow) fn resume(leg: &mut Chain<'_>, run: &Chain<'_>) {
    if run.catalog.is_some() {
        offer(leg, &Expr::carried("found"));
    }
}

fn offer(chain: &mut Chain<'_>, record: &Expr) {
    let models = chain.agent.own_models().filter(|model| !model.is_hosted);
    let known: Vec<_> = models.map(|model| known_tools(chain.agent, &model.name)).collect();
    let script = script!("offer", json!({"settings": with_settings(json!({})), "known": known}));
    chain.catalog =
        Some(chain.script(chain.name(Step::Offer), script, json!({"record": record})).returned("catalog"));
}

/// What the step that offers discovered tools has returned under `key`, if there is one. Its `tools` are
/// all the agent's, in a list for each model that the server calls.
pub(super) fn offered(chain: &Chain<'_>, key: &str) -> Option<Expr> {
    chain.catalog.as_ref().map(|_| chain.name(Step::Offer).returned(key))
}

/// The tools that need no discovery, as the provider of `model` takes them.
pub(in crate::workflow) fn known_tools(agent: &AgentSpec, model: &str) -> Vec<OfferedTool> {
    let known = agent
        .tools
        .iter()
        .map(tool_spec)
        .filter(|tool| !tool.on_demand && !matches!(tool.kind, ToolKind::Mcp(_)));
    let offered = |tool: &ToolSpec| OfferedTool {
        name: tool.name.clone(),
        description: tool.description.clone(),
        input_schema: tool.schema_for(model),
        is_portable: false,
        is_on_demand: false,
    };
    known.map(offered).collect()
}

/// The same for our worker, which fits them to whichever provider it calls.
pub(super) fn portable_tools(agent: &AgentSpec) -> Vec<OfferedTool> {
    known_tools(agent, "").into_iter().map(|tool| OfferedTool { is_portable: true, ..tool }).collect()
}

fn listing(run: &Chain<'_>, index: usize, tool: &ToolSpec, mcp: &McpSpec) -> Task {
    let name = run.name(Step::ListMcp(index));
    if let Some(request) = McpRequest::new(mcp) {
        return Task::new(name, Kind::ListMcpTools, json!(request));
    }
    // It is a call that names no tool.
    let info = json!({"format": FIRST_FORMAT, "credentials": run.agent.credentials_of(tool)});
    // A resolver needs it.
    let context = (!run.agent.credentials_of(tool).is_empty()).then_some(&run.context);
    Task::new(
        name,
        Kind::ToolListing { tool: tool.name.clone() },
        json!({CALL_INFO: seal_sorted(&info), LISTING_CONTEXT: context}),
    )
}

/// The server lists one page of tools, and does not say if there are more. So a plain request asks for
/// that page again, unless `only` would show that a tool is missing.
fn first_page(run: &Chain<'_>, index: usize, mcp: &McpSpec) -> Option<Task> {
    let McpRequest { mcp_server, headers } = McpRequest::new(mcp).filter(|_| mcp.only.is_none())?;
    let request = json!({
        "uri": mcp_server,
        "method": "POST",
        "headers": headers,
        "accept": ["application/json", "text/event-stream"],
        "contentType": "application/json",
        "body": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
        "connectionTimeOut": PAGE_TIMEOUT_MILLISECONDS,
        "readTimeOut": PAGE_TIMEOUT_MILLISECONDS,
    });
    Some(Task::new(run.name(Step::McpPage(index)), Kind::OptionalRequest, json!({"http_request": request})))
}
