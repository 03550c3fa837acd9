//! An MCP server that the server's own tasks speak to.

use std::sync::LazyLock;

use conductor_ai::__runtime::{IMAGE_TYPES, McpServer, McpSpec, SetupFault, ToolKind, ToolSpec};
use conductor_ai::{ToolCall, ToolError};
use regex::Regex;
use serde_json::{Value, json};

use super::http::{self, headers_of};
use super::remote::Remote;
use crate::engine::conductor::errand::Errand;
use crate::machine::text_of;
use crate::protocol::sealed::guarded;

const NEEDS_HOSTING: &str = "Conductor passes on only text and images; `Mcp::hosted` reads any reply.";
const ONE_PAGE: &str = "Conductor reads only the first page of tools; use `Mcp::hosted`";

/// The URL in the reason for a failure may hold a key.
static PLACE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(call MCP tool '.*?'|list MCP tools) (?:on|from) \S+:").ok());
/// A quote inside a string has a backslash before it.
static NEXT_PAGE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"[{,]\s*"nextCursor"\s*:\s*"[^"]"#).ok());

fn url_of(mcp: &McpSpec) -> Result<&str, ToolError> {
    match &mcp.server {
        McpServer::Url(url) => Ok(url),
        McpServer::Command(_) => {
            Err(SetupFault::new("the server reaches an MCP server only by its URL").into())
        }
    }
}

fn without_place(reason: &str) -> String {
    PLACE.as_ref().map_or_else(|| reason.to_owned(), |place| place.replace_all(reason, "$1:").into_owned())
}

pub(super) async fn list(remote: &Remote, tool: &ToolSpec) -> Result<Value, ToolError> {
    let ToolKind::Mcp(mcp) = &tool.kind else { return Ok(json!([])) };
    let (url, headers) = (url_of(mcp)?, headers_of(&mcp.headers, None));
    let listing =
        Errand::of_type("LIST_MCP_TOOLS", "LIST_MCP_TOOLS", json!({"mcpServer": url, "headers": headers}));
    let mut listed = remote.run(&tool.name, &listing).await?.completed().map_err(|error| {
        // Conductor's MCP client fails on much that the protocol allows, in words that suggest no cure.
        let cause = without_place(&error.to_string());
        ToolError::from(format!(
            "{cause}; if that server needs a session or sends log messages, use `Mcp::hosted`"
        ))
    })?;
    let tools = listed.get_mut("tools").map(Value::take).unwrap_or_default();
    let is_listed = |name: &String| tools.as_array().into_iter().flatten().any(|tool| tool["name"] == **name);
    if mcp.only.as_ref().is_some_and(|only| only.iter().all(is_listed)) {
        return Ok(tools);
    }
    // The server does not say whether there are more, so a plain request asks for that page again.
    let request = json!({
        "uri": url,
        "method": "POST",
        "headers": headers,
        "accept": ["application/json", "text/event-stream"],
        "contentType": "application/json",
        "body": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
    });
    let page = remote.run(&format!("{} page", tool.name), &http::errand(&tool.name, request)).await?;
    if NEXT_PAGE.as_ref().is_some_and(|next| next.is_match(&text_of(&page.output["response"]["body"]))) {
        return Err(ToolError::terminal(format!(
            "the MCP server `{}` lists its tools in pages, and {ONE_PAGE}",
            tool.name
        )));
    }
    Ok(tools)
}

/// Gives the `content` of its reply.
pub(super) async fn call(remote: &Remote, mcp: &McpSpec, call: ToolCall) -> Result<Value, ToolError> {
    let mut inputs = guarded(json!({"method": call.name, "arguments": call.arguments}));
    (inputs["mcpServer"], inputs["headers"]) =
        (json!(url_of(mcp)?), json!(headers_of(&mcp.headers, Some(remote.key()))));
    let ended = remote.run("call", &Errand::of_type("CALL_MCP_TOOL", "call_mcp_tool", inputs)).await?;
    content_of(&ended.completed().map_err(|error| explained(&error.to_string()))?)
}

fn explained(reason: &str) -> ToolError {
    let cause = without_place(reason);
    let is_unread =
        ["missing 'result' field", "contentList", "NullPointer"].iter().any(|words| cause.contains(words));
    ToolError::terminal(if is_unread {
        format!("The call may have run, but its reply was not read. {NEEDS_HOSTING} ({cause})")
    } else {
        cause
    })
}

fn content_of(given: &Value) -> Result<Value, ToolError> {
    let (items, has_failed) =
        (given["content"].as_array().map_or(&[][..], Vec::as_slice), given["isError"] == true);
    let reduced = |item: &Value| {
        let (kind, media_type) =
            (item["type"].as_str().unwrap_or_default(), item["mimeType"].as_str().unwrap_or_default());
        match item["text"].as_str() {
            _ if kind.starts_with("resource") => {
                json!({"text": format!("[{kind} content. {NEEDS_HOSTING}]")})
            }
            _ if kind == "image" && IMAGE_TYPES.contains(&media_type) && !has_failed => {
                json!({"mimeType": media_type, "data": item["data"]})
            }
            Some(text) => json!({"text": text}),
            None => json!({"text": format!("[{kind} content, which cannot be shown]")}),
        }
    };
    let mut content: Vec<Value> = items.iter().map(reduced).collect();
    if content.is_empty() {
        // A tool that returns nothing looks the same as one that gives only structured content.
        let how = if has_failed { "failed" } else { "succeeded" };
        content.push(json!({"text": format!("The call has {how}. It gave no text. If it should give more: {NEEDS_HOSTING}")}));
    }
    if has_failed {
        return Err(ToolError::terminal(
            content.iter().map(|item| text_of(&item["text"])).collect::<Vec<_>>().join("\n"),
        ));
    }
    Ok(json!({"content": content}))
}
