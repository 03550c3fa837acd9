//! A tool's task.

use conductor_ai::__runtime::{Form, ToolKind, ToolSpec, state_changes};
use conductor_ai::{ToolContext, ToolError};
use serde_json::{Map, Value};

use super::{Output, Secrets, Visit, check_format, entry, open, unreadable};
use crate::payload::{AMENDED_CALL, CallInfo, Context, FORMAT, MAX_RESULT_BYTES, MAX_RESULT_DEPTH};
use crate::sealed::tagged;

pub(super) async fn serve(
    visit: &Visit<'_>,
    tool: &ToolSpec,
    mut input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let is_amended = visit.task.step.description.as_deref() == Some(AMENDED_CALL);
    let mut info = if is_amended {
        open(input.get("_agent_call").and_then(Value::as_str).ok_or_else(unreadable)?)?
    } else {
        from_server_workflow(&mut input, tool)
    };
    check_format(info.format)?;
    info.credentials.extend(tool.credentials.iter().cloned());
    let ctx = visit.context(info.context, &info.credentials)?;
    let arguments = info.arguments.unwrap_or(input.into());
    let arguments = tool.decode(arguments, if info.decoded { Form::Decoded } else { Form::Offered })?;

    let secrets = info
        .credentials
        .into_iter()
        .filter_map(|name| ctx.optional_credential(&name).map(|secret| (name, secret)))
        .collect();
    let running = Box::pin(run(visit, tool, arguments, ctx.clone(), secrets));
    let result = match tool.timeout {
        None => running.await?,
        Some(limit) => tokio::time::timeout(limit, running)
            .await
            .map_err(|_| format!("it timed out after {limit:?}"))??,
    };
    check_size(&result)?;

    let mut output = entry("result", result);
    let changes = state_changes(&ctx);
    if !changes.updates.is_empty() {
        let updates = changes.updates.into();
        output.insert("_state_updates".to_owned(), if is_amended { tagged(updates) } else { updates });
    }
    if !changes.removals.is_empty() {
        if !is_amended {
            return Err(ToolError::terminal(
                "the server's own workflow cannot remove a key from the state; turn amendments on",
            ));
        }
        output.insert("_state_removals".to_owned(), changes.removals.into());
    }
    Ok(output)
}

async fn run(
    visit: &Visit<'_>,
    tool: &ToolSpec,
    arguments: Value,
    ctx: ToolContext,
    secrets: Secrets,
) -> Result<Value, ToolError> {
    let work = match &tool.kind {
        ToolKind::Local(handler) => handler.call((arguments, ctx)),
        ToolKind::Http(http) => return visit.host.http.send(http, arguments, &secrets).await,
        #[cfg(feature = "cli")]
        ToolKind::Cli(cli) => {
            return super::cli::run(cli, &arguments, &secrets, |text| visit.masked(text)).await;
        }
        #[cfg(feature = "mcp")]
        ToolKind::Mcp(mcp) => {
            let (session, mcp) = (std::sync::Arc::clone(&visit.host.mcp), mcp.clone());
            conductor_ai::__runtime::Work::Async(Box::pin(async move {
                session.serve(&mcp, arguments, &secrets).await
            }))
        }
        _ => return Err(ToolError::terminal("no worker of ours runs this tool")),
    };
    visit.attempt.run(work).await
}

/// For a task from a workflow that is not amended, such as one that another SDK deployed.
fn from_server_workflow(input: &mut Map<String, Value>, tool: &ToolSpec) -> CallInfo {
    if input.get("method").is_some_and(|method| *method == *tool.name) {
        input.remove("method");
    }
    let state =
        input.remove("_agent_state").and_then(|state| serde_json::from_value(state).ok()).unwrap_or_default();
    CallInfo {
        format: FORMAT,
        context: Context { session: None, state },
        credentials: [].into(),
        decoded: false,
        arguments: None,
    }
}

pub(super) fn check_size(result: &Value) -> Result<(), ToolError> {
    if conductor_ai::__runtime::is_too_deep(result, MAX_RESULT_DEPTH) {
        return Err(ToolError::terminal(format!(
            "The result is nested more than {MAX_RESULT_DEPTH} levels deep."
        )));
    }
    match result.to_string().len() {
        ..=MAX_RESULT_BYTES => Ok(()),
        bytes => Err(ToolError::terminal(format!(
            "The result is {bytes} bytes, and the limit is {MAX_RESULT_BYTES}. Ask for less at a time."
        ))),
    }
}
