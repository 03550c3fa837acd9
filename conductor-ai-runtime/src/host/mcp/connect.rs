//! Opens a connection, in whichever version of the protocol the server speaks.

use std::time::Duration;

use conductor_ai::__runtime::{McpServer, McpSpec, SetupFault};
use conductor_ai::ToolError;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};

use super::http::Client;
use crate::client::http_client;
use crate::host::Secrets;
use crate::host::http::headers;

/// An older server may never answer a request that it does not know.
const MAX_DISCOVERY: Duration = Duration::from_secs(30);

pub(super) type Connection = RunningService<RoleClient, ()>;

/// Since 2026-07-28 the protocol has no handshake and no sessions.
///
/// The handshake is tried first, unlike in `ClientLifecycleMode::Auto`, so that a server that speaks both versions keeps
/// its session, and an older one is sent nothing that it does not know.
pub(super) async fn connect(mcp: &McpSpec, secrets: &Secrets) -> Result<Connection, ToolError> {
    let mut problem = match open(mcp, secrets, ClientLifecycleMode::Initialize).await? {
        Ok(connection) => return Ok(connection),
        Err(error) => cause(error),
    };
    let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    match tokio::time::timeout(MAX_DISCOVERY, open(mcp, secrets, discover)).await {
        Ok(Ok(Ok(connection))) => {
            // Only a listing says which arguments of a call must be repeated in its headers.
            drop(connection.list_all_tools().await);
            return Ok(connection);
        }
        Ok(Ok(Err(error))) => {
            let other = cause(error);
            if other != problem {
                problem = format!("{problem}; and without a handshake: {other}");
            }
        }
        Ok(Err(_)) | Err(_) => {}
    }
    Err(format!("cannot connect to the MCP server: {problem}").into())
}

/// The outer error is ours, and the inner one the server's.
async fn open(
    mcp: &McpSpec,
    secrets: &Secrets,
    lifecycle: ClientLifecycleMode,
) -> Result<Result<Connection, ClientInitializeError>, ToolError> {
    Ok(match &mcp.server {
        McpServer::Url(url) => {
            let headers = headers(&mcp.headers, secrets)?;
            let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .custom_headers(headers)
                .reinit_on_expired_session(true);
            let client = Client(http_client(&url.parse::<reqwest::Url>()?)?);
            ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(client, config), lifecycle)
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
            ().serve_with_lifecycle(TokioChildProcess::new(command).map_err(unrunnable)?, lifecycle).await
        }
    })
}

pub(super) fn exposed(secrets: &Secrets) -> impl Iterator<Item = (&String, &str)> {
    secrets.iter().map(|(name, secret)| (name, secret.expose()))
}

fn cause(error: ClientInitializeError) -> String {
    match error {
        // The rest of its text is the name of a Rust type.
        ClientInitializeError::TransportError { error, .. } => error.error.to_string(),
        other => other.to_string(),
    }
}
