//! The tools that the server runs, and the tools and guardrails of other programs' workers.

use conductor_ai::__runtime::{AgentSpec, SetupFault, TaskKind, TaskSpec, ToolKind, ToolSpec};
use conductor_ai::{ToolCall, ToolError};
use serde_json::{Map, Value, json};

use super::remote::Remote;
use super::{http, mcp};
use crate::engine::conductor::errand::Errand;
use crate::engine::conductor::root::object;
use crate::journal::Changes;
use crate::protocol::FIRST_FORMAT;
use crate::protocol::payload::{CALL_INFO, FORKED_CALL, REMOVALS, UPDATES};
use crate::protocol::sealed::{guarded, seal, untagged};

/// The server counts a failure and a lost worker alike. This is its own number for both.
const EXTERNAL_RETRIES: u32 = 2;

pub(super) async fn call(
    remote: &Remote,
    agent: &AgentSpec,
    tool: &ToolSpec,
    call: ToolCall,
) -> Result<(Value, Changes), ToolError> {
    let result = match &tool.kind {
        ToolKind::External => return external(remote, agent, tool, call).await,
        ToolKind::Http(spec) => http::send(remote, &tool.name, spec, call.arguments).await?,
        ToolKind::Mcp(spec) => mcp::call(remote, spec, call).await?,
        ToolKind::Task(spec) => of_server(remote, spec, call.arguments).await?,
        _ => return Err(SetupFault::new("the server does not run this tool").into()),
    };
    Ok((result, Changes::default()))
}

pub(super) async fn judge(remote: &Remote, guardrail: &str, text: String) -> Result<Value, ToolError> {
    let errand = Errand::external(guardrail, remote.domain(), json!({"content": text}));
    remote.run("verdict", &errand.with("retryCount", EXTERNAL_RETRIES)).await?.completed()
}

/// `docs/workflow.md` has its payload.
async fn external(
    remote: &Remote,
    agent: &AgentSpec,
    tool: &ToolSpec,
    call: ToolCall,
) -> Result<(Value, Changes), ToolError> {
    let row = &remote.book.row;
    let info = json!({
        "format": FIRST_FORMAT,
        "id": call.id,
        "session": remote.session,
        "state": remote.state,
        "origin": {"root": row.id, "isHidden": false, "nonce": row.nonce},
        "credentials": agent.credentials_of(tool),
        "decoded": true,
    });
    let mut inputs = object(call.arguments);
    inputs.extend(object(
        json!({CALL_INFO: seal(&info), "_agent_state": remote.state, "_agent_tool_name": tool.name}),
    ));
    let errand = Errand::external(&tool.name, remote.domain(), inputs.into())
        .with("taskReferenceName", format!("call_{}_0", remote.step))
        .with("description", FORKED_CALL)
        .with("retryCount", EXTERNAL_RETRIES);
    Ok(outcome_of(object(remote.run("call", &errand).await?.completed()?)))
}

fn outcome_of(mut given: Map<String, Value>) -> (Value, Changes) {
    let updates = given.remove(UPDATES).map(untagged).map(object).unwrap_or_default();
    let removals =
        given.remove(REMOVALS).and_then(|keys| serde_json::from_value(keys).ok()).unwrap_or_default();
    given.retain(|key, _| !key.starts_with("_agent_"));
    let result = if given.len() == 1 { given.remove("result") } else { None };
    (untagged(result.unwrap_or_else(|| given.into())), Changes { updates, removals })
}

/// `build()` has made sure that no parameter is named like a setting that the model must not change.
async fn of_server(remote: &Remote, spec: &TaskSpec, arguments: Value) -> Result<Value, ToolError> {
    let kind = match spec.kind {
        TaskKind::Index => "LLM_INDEX_TEXT",
        TaskKind::Search => "LLM_SEARCH_INDEX",
        TaskKind::Image => "GENERATE_IMAGE",
        TaskKind::Audio => "GENERATE_AUDIO",
        TaskKind::Pdf => "GENERATE_PDF",
        TaskKind::Video => "GENERATE_VIDEO",
        TaskKind::Human | TaskKind::Messages => return Err(SetupFault::new("that tool is a wait").into()),
    };
    let mut inputs = object(spec.settings.clone());
    inputs.extend(object(arguments));
    let given = remote
        .run("call", &Errand::of_type(kind, &kind.to_lowercase(), guarded(inputs.into())))
        .await?
        .completed()?;
    let items = |key: &str| given[key].as_array().into_iter().flatten();
    Ok(match spec.kind {
        TaskKind::Index => json!("The document is indexed."),
        TaskKind::Search => {
            let told = |found: &Value| {
                ["docId", "text", "score", "metadata"]
                    .into_iter()
                    .filter_map(|key| Some((key, found.get(key)?.clone())))
                    .collect::<Value>()
            };
            items("result").map(told).collect()
        }
        _ => {
            let files =
                items("media").map(|file| json!({"location": file["location"], "type": file["mimeType"]}));
            json!({"files": files.collect::<Value>()})
        }
    })
}
