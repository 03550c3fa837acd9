//! How the calls of each tool are run. These are the `Route`s of `scripts/records.d.ts`.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::__runtime::layout::Style;
use conductor_ai::__runtime::{
    AgentSpec, Guide, Headers, HttpSpec, McpServer, McpSpec, Position, TaskKind, TaskSpec, ToolKind, ToolSpec,
};
use serde::Serialize;
use serde_json::Value;

use crate::workflow::expr::Expr;
use crate::workflow::resolved::Resolved;

#[derive(Serialize)]
pub(super) struct Route<'a> {
    name: &'a str,
    #[serde(flatten)]
    target: Target<'a>,
    /// For a tool whose arguments our worker does not decode.
    guide: Option<Guide>,
    credentials: BTreeSet<String>,
    /// A hook or a guardrail may change its results.
    #[serde(rename = "isChecked", skip_serializing_if = "std::ops::Not::not")]
    is_checked: bool,
    #[serde(rename = "isSequential", skip_serializing_if = "std::ops::Not::not")]
    is_sequential: bool,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "options", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Target<'a> {
    Local,
    External,
    HostedMcp,
    Mcp(McpRequest<'a>),
    Http(HttpOptions<'a>),
    Human,
    /// Its text is hidden if a hook or a guardrail may change its answer.
    Agent {
        name: &'a str,
        version: Option<u32>,
        is_hidden: bool,
    },
    ForeignAgent {
        name: &'a str,
        version: Option<u32>,
    },
    Transfer {
        to: &'a str,
    },
    Messages(ServerTask<'a>),
    Index(ServerTask<'a>),
    Search(ServerTask<'a>),
    Media(ServerTask<'a>),
    Video(ServerTask<'a>),
}

/// The inputs that the server's tasks for an MCP server share.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct McpRequest<'a> {
    pub mcp_server: &'a str,
    pub headers: BTreeMap<&'a str, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HttpOptions<'a> {
    method: &'a str,
    url: &'a str,
    headers: BTreeMap<&'a str, String>,
    query: &'a BTreeSet<String>,
    has_body: bool,
    body: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    names: &'a BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    styles: &'a BTreeMap<String, Style>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    defaults: &'a BTreeMap<String, String>,
}

#[derive(Serialize)]
struct ServerTask<'a> {
    name: String,
    r#type: &'static str,
    settings: &'a Value,
}

impl<'a> Route<'a> {
    pub fn new(tool: &'a ToolSpec, agent: &AgentSpec, resolved: &Resolved) -> Self {
        let is_checked = agent.hooks.has(Position::AfterTool) || !tool.output_guardrails.is_empty();
        let target = match &tool.kind {
            ToolKind::Mcp(mcp) => McpRequest::new(mcp).map_or(Target::HostedMcp, Target::Mcp),
            ToolKind::Http(http) if !http.hosted => Target::Http(HttpOptions::new(http)),
            ToolKind::Local(_)
            | ToolKind::Cli(_)
            | ToolKind::Code(_)
            | ToolKind::Http(_)
            | ToolKind::Search => Target::Local,
            ToolKind::External => Target::External,
            ToolKind::Transfer(to) => Target::Transfer { to },
            ToolKind::Task(task) => server_target(tool, task),
            ToolKind::Agent(child) => {
                let deployed = resolved.find(child);
                let (name, version) = (child.name(), deployed.version);
                match deployed.format {
                    Some(_) => Target::Agent { name, version, is_hidden: is_checked },
                    None => Target::ForeignAgent { name, version },
                }
            }
        };
        let takes_credentials = !matches!(tool.kind, ToolKind::Task(_) | ToolKind::Agent(_));
        Self {
            name: &tool.name,
            target,
            guide: (!tool.is_hosted()).then(|| tool.guide()),
            credentials: if takes_credentials { agent.credentials_of(tool) } else { BTreeSet::new() },
            is_checked,
            is_sequential: tool.sequential,
        }
    }

    /// Whether the smaller scripts can run it.
    pub fn is_plain(&self) -> bool {
        matches!(self.target, Target::Local | Target::Transfer { .. })
    }
}

fn server_target<'a>(tool: &ToolSpec, task: &'a TaskSpec) -> Target<'a> {
    let named = |name, r#type| ServerTask { name, r#type, settings: &task.settings };
    let of_type = |r#type: &'static str| named(r#type.to_lowercase(), r#type);
    match task.kind {
        TaskKind::Human => Target::Human,
        TaskKind::Messages => Target::Messages(named(tool.name.clone(), "PULL_WORKFLOW_MESSAGES")),
        TaskKind::Index => Target::Index(of_type("LLM_INDEX_TEXT")),
        TaskKind::Search => Target::Search(of_type("LLM_SEARCH_INDEX")),
        TaskKind::Image => Target::Media(of_type("GENERATE_IMAGE")),
        TaskKind::Audio => Target::Media(of_type("GENERATE_AUDIO")),
        TaskKind::Pdf => Target::Media(of_type("GENERATE_PDF")),
        TaskKind::Video => Target::Video(of_type("GENERATE_VIDEO")),
    }
}

impl<'a> McpRequest<'a> {
    /// `None` for a server that our worker speaks to.
    pub fn new(mcp: &'a McpSpec) -> Option<Self> {
        match &mcp.server {
            McpServer::Url(url) if !mcp.hosted => {
                Some(Self { mcp_server: url, headers: with_secret_references(&mcp.headers) })
            }
            _ => None,
        }
    }
}

impl<'a> HttpOptions<'a> {
    fn new(http: &'a HttpSpec) -> Self {
        Self {
            method: &http.method,
            url: &http.url,
            headers: with_secret_references(&http.headers),
            query: &http.query,
            has_body: http.has_body(),
            body: http.body.as_deref(),
            names: &http.layout.names,
            styles: &http.layout.styles,
            defaults: &http.layout.defaults,
        }
    }
}

fn with_secret_references(headers: &Headers) -> BTreeMap<&str, String> {
    headers.filled(|name| Expr::secret(name).to_string()).collect()
}

/// The secrets of those `tools` whose requests the server makes, if there are any. A script sees
/// whether each is set.
pub(super) fn secrets<'a>(
    agent: &AgentSpec,
    tools: impl Iterator<Item = &'a ToolSpec>,
) -> Option<BTreeMap<String, Expr>> {
    let names = tools.filter(|tool| tool.is_sent_by_server()).flat_map(|tool| agent.credentials_of(tool));
    Some(names.map(|name| (name.clone(), Expr::secret(&name))).collect::<BTreeMap<_, _>>())
        .filter(|all| !all.is_empty())
}
