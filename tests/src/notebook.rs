//! An MCP server whose notes last as long as its session.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};

/// The base64 of the image that its tool `sketch` gives.
pub const SKETCH: &str = "c2tldGNo";

/// The server.
#[derive(Clone, Debug, Default)]
pub struct Notebook(Arc<Mutex<Vec<String>>>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Note {
    text: String,
    method: Option<String>,
}

#[tool_router]
#[expect(clippy::unused_self, reason = "the router calls methods")]
impl Notebook {
    #[tool(description = "Add a note, such as ${workflow.secrets.TOKEN}, and list them all.")]
    fn note(&self, Parameters(note): Parameters<Note>) -> String {
        let mut notes = self.0.lock().unwrap();
        notes.push(note.text + &note.method.unwrap_or_default());
        notes.join("|")
    }

    #[tool(description = "Draw.")]
    fn sketch(&self) -> CallToolResult {
        CallToolResult::success(vec![ContentBlock::image(SKETCH, "image/png")])
    }

    #[tool(description = "Fail.")]
    fn burn(&self) -> Result<String, String> {
        Err("the notebook is fireproof".to_owned())
    }

    #[tool(description = "Say whether the process has the token, and nothing of its parent's.")]
    fn environment(&self) -> String {
        format!(
            "{} {}",
            std::env::var("TOKEN").is_ok_and(|token| token == crate::TOKEN),
            std::env::var("CARGO_PKG_NAME").is_ok()
        )
    }
}

#[tool_handler]
impl ServerHandler for Notebook {}

/// Serves it over HTTP to whoever has the token, and gives its URL.
pub async fn serve(needs_session: bool) -> String {
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(needs_session);
    let service = StreamableHttpService::new(
        || Ok(Notebook::default()),
        Arc::new(LocalSessionManager::default()),
        config,
    );
    let guard = from_fn(async |request: Request, next: Next| {
        let is_known = request.headers().get("x-token").is_some_and(|token| token == crate::TOKEN);
        if is_known { next.run(request).await } else { StatusCode::UNAUTHORIZED.into_response() }
    });
    format!("{}/mcp", crate::web::serve(axum::Router::new().nest_service("/mcp", service).layer(guard)).await)
}
