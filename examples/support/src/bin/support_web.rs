//! Serves the chat's page, and passes on its messages and decisions. It hosts no tools and keeps no state.

use std::env;

use axum::extract::{Path, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response, Sse, sse};
use axum::routing::{get, post};
use axum::{Json, Router};
use conductor_ai_runtime::{AgentClient, Decision, Error, ErrorKind, Event, RunHandle, RunInput, TimedEvent};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::json;
use support::agent;
use support::orders::CUSTOMER_ID;
use tokio::net::TcpListener;

/// A real shop takes this from its login, and checks that the chat is this customer's.
const CUSTOMER: u32 = 1;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let page =
        ([(CONTENT_SECURITY_POLICY, "default-src 'self'")], Html(include_str!("../../page/index.html")));
    let app = Router::new()
        .route("/", get(page))
        .route("/chat.js", get(([(CONTENT_TYPE, "text/javascript")], include_str!("../../page/chat.js"))))
        .route("/chat.css", get(([(CONTENT_TYPE, "text/css")], include_str!("../../page/chat.css"))))
        .route("/chats/{chat}", get(turns).post(send))
        .route("/chats/{chat}/{run}/events", get(events))
        .route("/chats/{chat}/{run}/waits/{wait}", post(decide))
        .with_state(AgentClient::from_env()?);
    let port = env::var("SUPPORT_PORT").map_or(Ok(3000), |port| port.trim().parse())?;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

#[derive(Serialize)]
struct Turn {
    run: String,
    prompt: String,
}

async fn turns(
    State(client): State<AgentClient>,
    Path(chat): Path<String>,
) -> Result<Json<Vec<Turn>>, Failure> {
    let mut turns = Vec::new();
    for run in client.conversation(agent::NAME, &chat).runs().await? {
        turns.push(Turn { run: run.execution_id().to_owned(), prompt: run.prompt().await? });
    }
    Ok(Json(turns))
}

#[derive(Deserialize)]
struct Sent {
    prompt: String,
    /// The page sends the same one again if it got no reply, which then starts no second run.
    key: String,
}

async fn send(
    State(client): State<AgentClient>,
    Path(chat): Path<String>,
    Json(Sent { prompt, key }): Json<Sent>,
) -> Result<Json<Turn>, Failure> {
    let input = RunInput::new(&prompt).conversation(chat).idempotency_key(key).state(CUSTOMER_ID, CUSTOMER);
    let run = client.start_deployed(agent::NAME, input).await?;
    Ok(Json(Turn { run: run.execution_id().to_owned(), prompt }))
}

async fn events(
    State(client): State<AgentClient>,
    Path((chat, run)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    let position = headers.get("last-event-id").and_then(|id| id.to_str().ok()).unwrap_or_default();
    let events = run_of(&client, &chat, &run).await?.events_after(position)?;
    Ok(Sse::new(events.map(|TimedEvent { position, event, .. }| {
        // A result has the run's state, which is not for the customer.
        let data = match event {
            Event::Ended(end) => {
                json!({"type": "ended", "problem": end.err().map(|error| error.to_string())})
            }
            other => json!(other),
        };
        sse::Event::default().id(position).json_data(data)
    })))
}

#[derive(Deserialize)]
struct Verdict {
    call: String,
    is_approved: bool,
}

async fn decide(
    State(client): State<AgentClient>,
    Path((chat, run, wait)): Path<(String, String, String)>,
    Json(verdicts): Json<Vec<Verdict>>,
) -> Result<StatusCode, Failure> {
    // Matching the id keeps a repeated request from approving a later refund that nobody has seen.
    let wait = run_of(&client, &chat, &run).await?.wait(wait).await?;
    let decision =
        |is_approved| if is_approved { Decision::approve() } else { Decision::deny("The shop declines.") };
    wait.decide(verdicts.into_iter().map(|verdict| (verdict.call, decision(verdict.is_approved)))).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn run_of(client: &AgentClient, chat: &str, id: &str) -> Result<RunHandle, Failure> {
    let runs = client.conversation(agent::NAME, chat).runs().await?;
    let run = runs.into_iter().find(|run| run.execution_id() == id);
    run.ok_or_else(|| Failure(StatusCode::NOT_FOUND, "This chat has no such run.".to_owned()))
}

struct Failure(StatusCode, String);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::ConversationBusy => {
                Self(StatusCode::CONFLICT, "Wait for the answer, then send it again.".to_owned())
            }
            ErrorKind::NothingWaiting => Self(StatusCode::CONFLICT, "That has been decided.".to_owned()),
            ErrorKind::NotFound => Self(StatusCode::NOT_FOUND, error.to_string()),
            ErrorKind::Invalid => Self(StatusCode::BAD_REQUEST, error.to_string()),
            _ => Self(StatusCode::BAD_GATEWAY, error.to_string()),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
