//! Starts tickets and answers their approvals over HTTP. It hosts no tools and keeps no state.

use std::env;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use conductor_ai_runtime::{AgentClient, Error, ErrorKind, Outcome, RunInput, WaitKind};
use serde::Deserialize;
use serde_json::{Value, json};
use support::agent::{self, Answer};
use support::orders::CUSTOMER_ID;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let app = Router::new()
        .route("/tickets", post(start))
        .route("/tickets/{id}", get(show))
        .route("/tickets/{id}/waits/{wait_id}", post(decide))
        .with_state(AgentClient::from_env()?);
    let port = env::var("SUPPORT_PORT").map_or(Ok(3000), |port| port.parse())?;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

#[derive(Deserialize)]
struct Ticket {
    // A real shop takes this from its login session.
    customer_id: u32,
    message: String,
}

async fn start(
    State(client): State<AgentClient>,
    Json(ticket): Json<Ticket>,
) -> Result<Json<Value>, Failure> {
    let input = RunInput::new(ticket.message).state(CUSTOMER_ID, ticket.customer_id);
    let run = client.start_deployed(agent::NAME, input).await?;
    Ok(Json(json!({"id": run.execution_id()})))
}

/// Responds once the ticket needs a decision or has ended.
async fn show(State(client): State<AgentClient>, Path(id): Path<String>) -> Result<Json<Value>, Failure> {
    let run = client.handle(id);
    if let Some(wait) = run.next_wait().await?
        && let WaitKind::Approval { calls, .. } = wait.kind()
    {
        return Ok(Json(json!({"wait_id": wait.id(), "calls": calls})));
    }
    match run.result().await {
        Ok(result) => Ok(Json(json!({"answer": result.json::<Answer>()?}))),
        Err(error) if error.outcome() == Some(&Outcome::Rejected) => {
            Ok(Json(json!({"rejected": error.reason()})))
        }
        Err(error) => Err(error.into()),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Approve,
    Reject(String),
}

async fn decide(
    State(client): State<AgentClient>,
    Path((id, wait_id)): Path<(String, String)>,
    Json(decision): Json<Decision>,
) -> Result<StatusCode, Failure> {
    // Matching the id keeps a repeated request from approving a later refund that nobody has seen.
    let wait = client.handle(id).wait(wait_id).await?;
    match decision {
        // A comment would reach the model without passing the guardrails.
        Decision::Approve => wait.approve("").await?,
        Decision::Reject(reason) => wait.reject(&reason).await?,
    }
    Ok(StatusCode::NO_CONTENT)
}

struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::NothingWaiting => StatusCode::CONFLICT,
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            _ => StatusCode::BAD_GATEWAY,
        };
        (status, self.0.to_string()).into_response()
    }
}
