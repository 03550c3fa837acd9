//! Answers the protocol's requests, on either transport.

use std::pin::pin;
use std::sync::Arc;

use axum::http::request::Parts;
use conductor_ai::__runtime::{split_data_url, tool_spec};
use conductor_ai::{ToolDef, ToolError};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::call::{Caller, Progress};
use crate::host::for_model;
use crate::protocol::images;
use crate::protocol::limits::MAX_PROGRESS_CHARS;

/// How many notes of progress may wait for a slow client.
const MAX_WAITING_NOTES: usize = 100;

#[derive(Clone)]
pub(super) struct Handler {
    pub name: String,
    pub tools: Arc<[ToolDef]>,
    pub caller: Arc<Caller>,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(self.name.trim(), env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(listed).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools.iter().find(|tool| tool.name() == request.name) else {
            let names = self.tools.iter().map(ToolDef::name).collect::<Vec<_>>().join(", ");
            let message = format!("There is no tool `{}`. The tools are: {names}.", request.name);
            return Err(ErrorData::invalid_params(message, None));
        };
        let result = tokio::select! {
            result = self.call(tool, request.arguments.unwrap_or_default().into(), &context) => result,
            () = cancelled(&context) => Err("it was cancelled".into()),
        };
        let failure = |error: ToolError| {
            CallToolResult::error(vec![ContentBlock::text(for_model(&error, tool.name(), &self.caller.mask))])
        };
        Ok(CallToolResponse::Complete(result.map_or_else(failure, success)))
    }
}

impl Handler {
    /// Makes the call, and passes its progress on if the client has asked for that.
    async fn call(
        &self,
        tool: &ToolDef,
        arguments: Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value, ToolError> {
        let (sender, mut notes) = mpsc::channel(MAX_WAITING_NOTES);
        let call = self.caller.call(tool_spec(tool), arguments, Progress(sender));
        let Some(token) = context.meta.get_progress_token() else { return call.await };
        let ended = CancellationToken::new();
        let call = async {
            let _ends = ended.drop_guard_ref();
            call.await
        };
        let send = async {
            let mut count = 0.0;
            loop {
                // An abandoned body may keep its sender, so the channel's end is not the call's.
                let note = tokio::select! {
                    biased;
                    () = ended.cancelled() => {
                        notes.close();
                        notes.recv().await
                    }
                    note = notes.recv() => note,
                };
                let Some(note) = note else { return };
                count += 1.0;
                let note = ProgressNotificationParam::new(token.clone(), count).with_message(
                    self.caller.mask.text(&note).chars().take(MAX_PROGRESS_CHARS).collect::<String>(),
                );
                drop(context.peer.notify_progress(note).await);
            }
        };
        tokio::join!(call, send).0
    }
}

/// On HTTP, a cancellation that comes in a request of its own raises the token in this one's extensions.
async fn cancelled(context: &RequestContext<RoleServer>) {
    let parts = context.extensions.get::<Parts>();
    let by_request = parts.and_then(|parts| parts.extensions.get::<Arc<CancellationToken>>());
    let by_request = pin!(by_request.map_or(&context.ct, |token| token).cancelled());
    context.ct.run_until_cancelled(by_request).await;
}

fn listed(tool: &ToolDef) -> Tool {
    let schema = tool.input_schema().as_object().cloned().unwrap_or_default();
    Tool::new(tool.name().to_owned(), tool.description().to_owned(), schema)
}

/// An object is structured content too, and each image is an item of its own.
fn success(mut value: Value) -> CallToolResult {
    let mut urls = Vec::new();
    images::take(&mut value, &mut urls);
    let mut result = match value {
        Value::String(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
        Value::Object(_) => CallToolResult::structured(value),
        other => CallToolResult::success(vec![ContentBlock::text(other.to_string())]),
    };
    let images = urls.iter().filter_map(|url| split_data_url(url));
    result.content.extend(images.map(|(media_type, data)| ContentBlock::image(data, media_type)));
    result
}
