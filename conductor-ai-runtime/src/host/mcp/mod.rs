//! An MCP server that our worker keeps a session with.

mod connect;
mod http;
mod result;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use conductor_ai::__runtime::McpSpec;
use conductor_ai::ToolError;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, Tool};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::connect::{Connection, connect, exposed};
pub(super) use self::result::masked;
use super::Secrets;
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

type Service = OnceCell<Connection>;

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
        let server = service.get_or_try_init(|| connect(mcp, secrets)).await?;
        let Some(name) = input["tool"].as_str() else {
            return Ok(json!(wanted(server.list_all_tools().await.map_err(failure)?, mcp)));
        };
        let arguments = input["arguments"].as_object().cloned().unwrap_or_default();
        let call = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        result::reduced(json!(server.call_tool(call).await.map_err(failure)?))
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
