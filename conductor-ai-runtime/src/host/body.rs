//! Runs a tool's body, of whichever kind, within its time.

use std::collections::BTreeSet;

use conductor_ai::__runtime::{SetupFault, ToolKind, ToolSpec, traced_to_setup};
use conductor_ai::{ToolContext, ToolError};
use futures_util::TryFutureExt;
use serde_json::Value;

use super::{Harness, Secrets};
use crate::trace::Span;

/// What a tool keeps open from one call to the next.
#[derive(Default)]
pub(crate) struct Connections {
    http: super::http::Client,
    #[cfg(feature = "mcp")]
    mcp: std::sync::Arc<super::mcp::Session>,
}

/// Gives its result, masked. `arguments` are decoded, and `ctx` holds the credentials that are `declared`.
pub(crate) async fn run(
    harness: &Harness,
    connections: &Connections,
    tool: &ToolSpec,
    arguments: Value,
    ctx: &ToolContext,
    declared: &BTreeSet<String>,
    span: Option<&Span>,
) -> Result<Value, ToolError> {
    let secrets =
        declared.iter().filter_map(|name| Some((name.clone(), ctx.optional_credential(name)?))).collect();
    let running = run_once(harness, connections, tool, arguments, ctx.clone(), secrets, span)
        .map_err(|error| traced_to_setup(ctx, error));
    let result = match tool.timeout {
        None => running.await?,
        Some(limit) => tokio::time::timeout(limit, running)
            .await
            .map_err(|_| format!("it timed out after {limit:?}"))??,
    };
    Ok(match &tool.kind {
        #[cfg(feature = "mcp")]
        ToolKind::Mcp(_) => super::mcp::masked(result, &harness.mask()),
        _ => harness.mask().value(result),
    })
}

async fn run_once(
    harness: &Harness,
    connections: &Connections,
    tool: &ToolSpec,
    arguments: Value,
    ctx: ToolContext,
    secrets: Secrets,
    span: Option<&Span>,
) -> Result<Value, ToolError> {
    let work = match &tool.kind {
        ToolKind::Local(handler) => handler.call((arguments, ctx)),
        ToolKind::Http(http) => return connections.http.send(http, arguments, &secrets).await,
        #[cfg(feature = "cli")]
        ToolKind::Cli(cli) => {
            return super::cli::run(cli, &arguments, &secrets, &harness.mask()).await;
        }
        #[cfg(feature = "sandbox")]
        ToolKind::Code(code) => {
            // The agent's are for code that the user has written.
            let own = secrets.into_iter().filter(|(name, _)| tool.credentials.contains(name)).collect();
            return super::code::run(harness, code, &arguments, ctx, own).await;
        }
        #[cfg(feature = "mcp")]
        ToolKind::Mcp(mcp) => {
            let (session, mcp) = (std::sync::Arc::clone(&connections.mcp), mcp.clone());
            let is_per_user = secrets.keys().any(|name| harness.kit.resolvers.contains_key(name));
            conductor_ai::__runtime::Work::Async(Box::pin(async move {
                session.serve(&mcp, arguments, &secrets, is_per_user).await
            }))
        }
        _ => return Err(SetupFault::new("no worker of ours runs this tool").into()),
    };
    harness.run(Span::around(span, work)).await
}

/// For a tool that Conductor would have run by itself.
pub(crate) fn as_hosted(tool: &ToolSpec) -> ToolSpec {
    let mut hosted = tool.clone();
    hosted.add_hosted_defaults();
    hosted
}
