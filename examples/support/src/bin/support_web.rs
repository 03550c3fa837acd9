//! Serves the chat's page, and the agent in the protocol of Vercel's `useChat`. It hosts no tools and keeps no state.

use std::env;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::Html;
use axum::routing::{any, get};
use axum::{Json, Router};
use conductor_ai_runtime::{AgentClient, ChatResponse, ConversationSummary, Grant};
use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use support::agent;
use support::orders::CUSTOMER_ID;
use tokio::net::TcpListener;

/// A real shop takes this from its login.
const CUSTOMER: u32 = 1;
const LISTED_CHATS: usize = 20;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let policy = [(CONTENT_SECURITY_POLICY, "default-src 'self'; img-src 'self' data:")];
    let script = |text| get(([(CONTENT_TYPE, "text/javascript")], text));
    let app = Router::new()
        .route("/", get((policy, Html(include_str!("../../page/index.html")))))
        .route("/chat.js", script(include_str!("../../page/chat.js")))
        .route("/view.js", script(include_str!("../../page/view.js")))
        .route("/chat.css", get(([(CONTENT_TYPE, "text/css")], include_str!("../../page/chat.css"))))
        .route("/api/chats", get(chats))
        .route("/api/chat", any(chat))
        .route("/api/chat/{*rest}", any(chat))
        .with_state(AgentClient::from_env()?);
    let port = env::var("SUPPORT_PORT").map_or(Ok(3000), |port| port.trim().parse())?;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

async fn chat(State(client): State<AgentClient>, request: Request) -> ChatResponse {
    // With the customer in its id, no chat that a browser names is another's.
    let grant = async |chat| {
        let grant = Grant::conversation(format!("{CUSTOMER}/{chat}")).session_id(CUSTOMER.to_string());
        Some(grant.state(CUSTOMER_ID, CUSTOMER).may_answer())
    };
    client.use_chat(agent::NAME, request, grant).await
}

/// The customer's latest, each with its last message.
async fn chats(State(client): State<AgentClient>) -> Result<Json<Vec<Value>>, StatusCode> {
    let describe = |ConversationSummary { id, latest, .. }| {
        let run = client.handle(latest.execution_id);
        async move { Ok(json!({"id": id.split_once('/').map(|(_, chat)| chat), "title": run.prompt().await?})) }
    };
    let found = client.conversations(agent::NAME).session(CUSTOMER.to_string()).take(LISTED_CHATS);
    found.and_then(describe).try_collect().await.map(Json).map_err(|_| StatusCode::BAD_GATEWAY)
}
