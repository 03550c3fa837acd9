//! An agent that processes on one file serve and start, and whose calls leave a trace outside the database.

use std::time::Duration;

use conductor_ai::provider::{Live, Provider, Request, Response};
use conductor_ai::{Agent, Message, Model, ModelError, ModelReply, ToolCall, ToolContext, ToolResult, tool};
use serde_json::json;

/// Its name.
pub const NAME: &str = "ledger";

/// Double a number.
#[tool]
async fn double(n: u64, ctx: &ToolContext) -> u64 {
    println!("{} {n}", ctx.idempotency_key());
    let milliseconds = std::env::var("WORK_MILLISECONDS").ok().and_then(|text| text.parse().ok());
    tokio::time::sleep(Duration::from_millis(milliseconds.unwrap_or(0))).await;
    n * 2
}

/// Has its prompt doubled in one call, then the next two numbers together, and answers with the sum.
struct Script;

impl Provider for Script {
    async fn call(&self, request: Request, _: Live) -> Result<Response, ModelError> {
        let n: u64 = request.messages[0].text().unwrap().trim().parse().unwrap();
        let result = |message: &Message| match message {
            Message::Tool { result: ToolResult::Value(value), .. } => value.as_u64(),
            _ => None,
        };
        let results: Vec<u64> = request.messages.iter().filter_map(result).collect();
        let wanted = [&[n][..], &[n + 1, n + 2], &[], &[]][results.len()].to_vec();
        let mut reply = ModelReply::new(if wanted.is_empty() {
            results.iter().sum::<u64>().to_string()
        } else {
            String::new()
        });
        reply.tool_calls = wanted
            .into_iter()
            .map(|n| ToolCall::new(format!("call{n}"), "double", json!({"n": n})))
            .collect();
        Ok(Response::new(reply))
    }
}

/// The agent. Each call prints its idempotency key and its number.
pub fn agent() -> Agent {
    Agent::builder(NAME)
        .model(Model::hosted("script/sum").provider(Script))
        .tool(double::tool())
        .build()
        .unwrap()
}

/// The answer to the prompt `n`.
pub fn answer_to(n: u64) -> String {
    (6 * n + 6).to_string()
}
