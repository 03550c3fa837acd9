//! An MCP server that our worker keeps a session with.

mod http;
mod result;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use conductor_ai::__runtime::{McpServer, McpSpec, SetupFault};
use conductor_ai::ToolError;
use rmcp::model::{CallToolRequestParams, Tool};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

pub(super) use self::result::masked;
use super::Secrets;
use crate::client::http_client;
use crate::lock;

/// Of one tool. Past that, the one that has been idle longest is closed.
const MAX_SESSIONS: usize = 64;
/// After this long, a user's own session is closed at the next call of any user.
const MAX_IDLE: Duration = Duration::from_secs(600);

/// Opened on first use, and closed when the task is no longer served.
///
/// There is one for each set of credentials, since agents and users that share the tool may have different ones.
#[derive(Default)]
pub(super) struct Session(Mutex<Vec<Kept>>);

struct Kept {
    secrets: Secrets,
    /// A call that is under way keeps it open.
    service: Arc<Service>,
    used_at: Instant,
}

type Service = OnceCell<RunningService<RoleClient, ()>>;

impl Session {
    /// Calls the `tool` that `input` names, or without one lists them all.
    pub async fn serve(
        &self,
        mcp: &McpSpec,
        input: Value,
        secrets: &Secrets,
        is_per_user: bool,
    ) -> Result<Value, ToolError> {
        let service = self.service(secrets, is_per_user);
        let peer = service.get_or_try_init(|| connect(mcp, secrets)).await?.peer();
        let Some(name) = input["tool"].as_str() else {
            return Ok(json!(wanted(peer.list_all_tools().await.map_err(failure)?, mcp)));
        };
        let arguments = input["arguments"].as_object().cloned().unwrap_or_default();
        let call = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        result::reduced(json!(peer.call_tool(call).await.map_err(failure)?))
    }

    fn service(&self, secrets: &Secrets, is_per_user: bool) -> Arc<Service> {
        let is_ours = |kept: &Kept| exposed(&kept.secrets).eq(exposed(secrets));
        // Where all users share them, other values for the same names have been replaced.
        let is_stale = |kept: &Kept| match is_per_user {
            _ if is_ours(kept) || !kept.secrets.keys().eq(secrets.keys()) => false,
            true => kept.used_at.elapsed() > MAX_IDLE,
            false => true,
        };
        let mut open = lock(&self.0);
        open.retain(|kept| {
            !is_stale(kept) && !kept.service.get().is_some_and(|service| service.is_transport_closed())
        });
        let service =
            open.extract_if(.., |kept| is_ours(kept)).next().map(|kept| kept.service).unwrap_or_default();
        if open.len() >= MAX_SESSIONS {
            open.remove(0);
        }
        open.push(Kept { secrets: secrets.clone(), service: Arc::clone(&service), used_at: Instant::now() });
        service
    }
}

fn failure(error: ServiceError) -> ToolError {
    match error {
        ServiceError::McpError(refusal) => ToolError::terminal(refusal.message),
        // The rest of its text is the name of a Rust type.
        ServiceError::TransportSend(unsent) => format!("the MCP server has failed: {}", unsent.error).into(),
        other => other.into(),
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
                http::Client(http_client(&url.parse::<reqwest::Url>()?)?),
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
                |error| SetupFault::new(format!("the MCP server `{program}` cannot be run: {error}"));
            ().serve(TokioChildProcess::new(command).map_err(unrunnable)?).await
        }
    };
    let cause = |error| match error {
        // The rest of its text is the name of a Rust type.
        ClientInitializeError::TransportError { error, .. } => error.error.to_string(),
        other => other.to_string(),
    };
    service.map_err(|error| format!("cannot connect to the MCP server: {}", cause(error)).into())
}
