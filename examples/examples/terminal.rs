//! A terminal program that shows a run's events live, and puts its waits to you.

use std::io::Write;

use conductor_ai::{ToolDef, tool};
use conductor_ai_examples::Setup;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Event, Wait, WaitKind};
use futures_util::StreamExt;
use serde_json::json;

/// Refund an order in full.
#[tool(approval_required)]
fn refund(order: u32, reason: &str) -> String {
    format!("Order {order} is refunded ({reason}).")
}

fn tools() -> [ToolDef; 2] {
    [refund::tool(), ToolDef::human("ask_user", "Ask the user when something is unclear.")]
}

async fn ask(question: String) -> anyhow::Result<String> {
    let read = move || {
        print!("{question} ");
        std::io::stdout().flush()?;
        Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_owned())
    };
    tokio::task::spawn_blocking(read).await?
}

async fn answer(wait: &Wait) -> anyhow::Result<()> {
    if let WaitKind::Question { question, .. } = wait.kind() {
        return Ok(wait.respond(ask(question.clone()).await?).await?);
    }
    if let WaitKind::Approval { calls, .. } = wait.kind() {
        for call in calls {
            println!("The agent wants to call {}({})", call.name, call.arguments);
        }
    }
    match ask("Allow it? [y/N]".to_owned()).await?.to_lowercase().as_str() {
        "y" | "yes" => wait.approve("").await?,
        _ => wait.reject("The user said no.").await?,
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::start(|request| match request.tool_results().len() {
        0 => Reply::call("ask_user", json!({"question": "What is wrong with the order?"})),
        1 => Reply::call("refund", json!({"order": 1042, "reason": "as the user asked"})),
        _ => Reply::text("Your refund is on its way."),
    })
    .await?;

    let agent =
        setup.agent("refunds").instructions("Ask for the reason before a refund.").tools(tools()).build()?;
    let mut events = setup.runtime.start(&agent, "Refund order 1042.").await?.events();
    while let Some(event) = events.next().await {
        match event {
            Event::ModelCall { agent, .. } => println!("{agent} is thinking..."),
            Event::ToolCall { call, .. } => println!("Calling {}", call.name),
            Event::ToolResult { call, .. } => println!("Got {}", json!(call.result)),
            Event::Waiting(wait) => answer(&wait).await?,
            Event::Ended(Ok(result)) => println!("Answer: {}", result.text()),
            Event::Ended(Err(error)) => println!("No answer: {error}"),
            _ => {}
        }
    }
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(tools(), "schemas/terminal.json")?)
}
