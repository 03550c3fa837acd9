//! Running a turn's tool calls.
//!
//! The server's script chooses each call's task. It also lets `${..}` in arguments be expanded,
//! encodes URLs twice and fixes the retries. Here it is wrapped, and the tasks that it returns are
//! filled in. The results are read from the tasks themselves, since the join drops a failure's reason.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::__runtime::{AgentSpec, FINISH_VIDEO, McpServer, McpSpec, ToolKind, ToolSpec, tool_spec};
use conductor_ai::Agent;
use serde_json::{Value, json};

use super::chain::Chain;
use super::compiled::{Compiled, Surprise};
use super::discovery::with_secret_references;
use super::script::Script;
use crate::Deployment;
use crate::deploy::register::REDELIVERIES;
use crate::deploy::workflow::at;
use crate::payload::{AMENDED_CALL, FORMAT, MAX_RESULT_BYTES, MAX_RESULT_DEPTH};

pub(super) fn add(
    chain: &mut Chain<'_>,
    compiled: &mut Compiled,
    children: &[(Agent, Deployment)],
) -> Result<(), Surprise> {
    let servers = compiled.take("enrich_tools", "INLINE")?;
    let expression =
        servers.inputs.get("expression").and_then(Value::as_str).filter(|code| code.contains("dynamicTasks"));
    let expression = expression.ok_or("its `enrich_tools` step makes no `dynamicTasks`")?;

    let tools: Vec<_> =
        chain.agent.tools.iter().map(|tool| settings(tool_spec(tool), chain.agent, children)).collect();
    let config = json!({"tools": tools, "format": FORMAT, "marker": AMENDED_CALL, "redeliveries": REDELIVERIES, "finishVideo": FINISH_VIDEO});
    // The server stores its long script five times in a turn, and a worker's task needs nothing from it.
    let is_for_workers = chain.agent.tools.iter().map(tool_spec).all(ToolSpec::is_hosted);
    let server_tasks = if is_for_workers {
        "() => ({ dynamicTasks: [{ optional: true, inputParameters: {} }] })".to_owned()
    } else {
        format!("($) => {expression}")
    };
    let kinds: BTreeSet<&str> = tools.iter().filter_map(|tool| tool["kind"].as_str()).collect();
    let table = |function: fn(Handlers) -> &'static str| {
        let entries = kinds.iter().filter_map(|kind| Some(format!("{kind}: {}", function(handlers(kind)?))));
        format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
    };
    let script = Script::new(include_str!("js/enrich_tools.js"))
        .config(&config)
        .define("serverTasks", &server_tasks)
        .define("fill", &table(|handlers| handlers.fill));
    let secrets = secrets(chain.agent, chain.agent.tools.iter().map(tool_spec));
    let inputs = json!({"context": chain.context, "catalog": chain.catalog, "secrets": secrets});
    let enrich = chain.inline("enrich_tools", script, inputs);

    let tasks = json!({"dynamicTasks": at(&enrich, "output.result.dynamicTasks")});
    let fork = compiled.take("fork", "FORK_JOIN_DYNAMIC")?.with_inputs(tasks);
    chain.steps.extend([fork, compiled.take("fork_join", "JOIN")?]);

    let inputs = json!({
        "plan": at(&enrich, "output.result.plan"),
        "tasks": format!("${{{}}}", at(&enrich, "output.result.selector")),
    });
    chain.admit(
        "results",
        Script::new(include_str!("js/results.js"))
            .config(&json!({"maxBytes": MAX_RESULT_BYTES, "maxDepth": MAX_RESULT_DEPTH}))
            .define("read", &table(|handlers| handlers.read)),
        inputs,
    );
    Ok(())
}

/// The functions in `js/lib` that fill in the task of one kind of tool, and read its result.
struct Handlers {
    fill: &'static str,
    read: &'static str,
}

fn handlers(kind: &str) -> Option<Handlers> {
    let (fill, read) = match kind {
        "transfer" => return None,
        "local" => ("toLocal", "fromWorker"),
        "external" => ("toExternal", "fromWorker"),
        "hosted_mcp" => ("toHostedMcp", "fromHostedMcp"),
        "mcp" => ("toMcp", "fromMcp"),
        "http" => ("toHttp", "fromHttp"),
        "human" => ("toHuman", "fromHuman"),
        "agent" => ("toAgent", "fromAgent"),
        "pull_workflow_messages" => ("toServer", "fromMessages"),
        "rag_index" => ("toServer", "fromIndex"),
        "rag_search" => ("toServer", "fromSearch"),
        "generate_video" => ("toVideo", "fromMedia"),
        _ => ("toServer", "fromMedia"),
    };
    Some(Handlers { fill, read })
}

fn settings(tool: &ToolSpec, agent: &AgentSpec, children: &[(Agent, Deployment)]) -> Value {
    let (kind, options) = match &tool.kind {
        ToolKind::Mcp(McpSpec { server: McpServer::Url(url), hosted: false, headers, .. }) => {
            ("mcp", json!({"mcpServer": url, "headers": with_secret_references(headers)}))
        }
        ToolKind::Mcp(_) => ("hosted_mcp", Value::Null),
        ToolKind::Http(http) if !http.hosted => {
            let (method, url, query, body, headers) =
                (&http.method, &http.url, &http.query, &http.body, with_secret_references(&http.headers));
            (
                "http",
                json!({"method": method, "url": url, "headers": headers, "query": query, "hasBody": http.has_body(), "body": body}),
            )
        }
        ToolKind::Local(_) | ToolKind::Cli(_) | ToolKind::Http(_) => ("local", Value::Null),
        ToolKind::External => ("external", Value::Null),
        ToolKind::Transfer(target) => ("transfer", json!(target)),
        ToolKind::Task(task) => (task.tool_type, task.settings.clone()),
        ToolKind::Agent(child) => {
            let deployment =
                children.iter().find(|(agent, _)| agent == child).map(|(_, deployment)| deployment);
            let options = |found: &Deployment| json!({"name": found.name, "version": found.version, "isForeign": !found.amended});
            ("agent", deployment.map(options).unwrap_or_default())
        }
    };
    let guide = (!tool.is_hosted()).then(|| tool.guide());
    let credentials = if matches!(tool.kind, ToolKind::Task(_) | ToolKind::Agent(_)) {
        [].into()
    } else {
        agent.credentials_of(tool)
    };
    json!({"name": tool.name, "kind": kind, "options": options, "guide": guide, "credentials": credentials})
}

/// The secrets of those `tools` whose requests the server makes. A script sees whether each is
/// set; its stored input keeps the reference.
pub(super) fn secrets<'a>(
    agent: &AgentSpec,
    tools: impl Iterator<Item = &'a ToolSpec>,
) -> BTreeMap<String, String> {
    let tools =
        tools.filter(|tool| !tool.is_hosted() && matches!(tool.kind, ToolKind::Http(_) | ToolKind::Mcp(_)));
    tools
        .flat_map(|tool| agent.credentials_of(tool))
        .map(|name| (name.clone(), at("workflow.secrets", &name)))
        .collect()
}
