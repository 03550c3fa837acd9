//! An MCP server that our worker keeps a session with.

use conductor_ai::__runtime::{McpServer, McpSpec};
use conductor_ai::ToolError;
use rmcp::model::{CallToolRequestParams, Tool};
use rmcp::service::{Peer, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Secrets;
use crate::client::http_client;

/// Opened on first use, and closed when the task is no longer served.
///
/// There is one for each set of credentials, since agents that share the tool may declare different ones.
#[derive(Default)]
pub(super) struct Session(Mutex<Vec<(Secrets, RunningService<RoleClient, ()>)>>);

impl Session {
    /// Calls the `tool` that `input` names, or without one lists them all.
    pub async fn serve(&self, mcp: &McpSpec, input: Value, secrets: &Secrets) -> Result<Value, ToolError> {
        let peer = self.peer(mcp, secrets).await?;
        let result = match input["tool"].as_str() {
            None => peer.list_all_tools().await.map(|tools| json!(wanted(tools, mcp))),
            Some(name) => {
                let arguments = input["arguments"].as_object().cloned().unwrap_or_default();
                peer.call_tool(CallToolRequestParams::new(name.to_owned()).with_arguments(arguments))
                    .await
                    .map(|result| json!(result))
            }
        };
        match result {
            // As an error of ours, it has its secrets masked.
            Ok(result) if result["isError"] == true => {
                let texts = result["content"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|item| item["text"].as_str());
                Err(ToolError::terminal(texts.collect::<Vec<_>>().join("\n")))
            }
            Ok(result) => Ok(result),
            Err(ServiceError::McpError(refusal)) => Err(ToolError::terminal(refusal.message)),
            Err(other) => Err(other.into()),
        }
    }

    async fn peer(&self, mcp: &McpSpec, secrets: &Secrets) -> Result<Peer<RoleClient>, ToolError> {
        let mut open = self.0.lock().await;
        // A session that has broken, or whose secrets have been replaced, makes way for a new one.
        let is_stale =
            |known: &Secrets| known.keys().eq(secrets.keys()) && !exposed(known).eq(exposed(secrets));
        open.retain(|(known, service)| !service.is_transport_closed() && !is_stale(known));
        if let Some((_, service)) = open.iter().find(|(known, _)| exposed(known).eq(exposed(secrets))) {
            return Ok(service.peer().clone());
        }
        let service = connect(mcp, secrets).await?;
        let peer = service.peer().clone();
        open.push((secrets.clone(), service));
        Ok(peer)
    }
}

/// The workflow filters too, but a whole listing can be over the limit of a result. If a name is
/// missing, it gets them all, to say which there are.
fn wanted(mut tools: Vec<Tool>, mcp: &McpSpec) -> Vec<Tool> {
    if let Some(only) =
        mcp.only.as_ref().filter(|only| only.iter().all(|name| tools.iter().any(|tool| tool.name == *name)))
    {
        tools.retain(|tool| only.contains(&*tool.name));
    }
    tools
}

fn exposed(secrets: &Secrets) -> impl Iterator<Item = (&String, &str)> {
    secrets.iter().map(|(name, secret)| (name, secret.expose()))
}

async fn connect(mcp: &McpSpec, secrets: &Secrets) -> Result<RunningService<RoleClient, ()>, ToolError> {
    let service = match &mcp.server {
        McpServer::Url(url) => {
            let headers = super::http::headers(&mcp.headers, secrets)?;
            let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .custom_headers(headers)
                .reinit_on_expired_session(true);
            ().serve(StreamableHttpClientTransport::with_client(
                http_client(&url.parse::<reqwest::Url>()?)?,
                config,
            ))
            .await
        }
        McpServer::Command(words) => {
            let program = words.first().map_or("", String::as_str);
            let mut command = tokio::process::Command::new(program);
            let inherited = ["PATH", "HOME", "SystemRoot"]
                .into_iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?)));
            command.args(words.iter().skip(1)).env_clear().envs(inherited).envs(exposed(secrets));
            let unrunnable =
                |error| ToolError::terminal(format!("the MCP server `{program}` cannot be run: {error}"));
            ().serve(TokioChildProcess::new(command).map_err(unrunnable)?).await
        }
    };
    service.map_err(|error| format!("cannot connect to the MCP server: {error}").into())
}
