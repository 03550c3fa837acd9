//! Checks that a real provider accepts our schemas, and a conversation that holds tool turns.
//! `.ci/real-model` starts one, and runs this with its URL. The model is too small for its answers to count.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use conductor_ai::{Agent, Message, ModelReply, ToolCall, ToolDef, ToolResult, tool};
use conductor_ai_runtime::dev::DevServer;
use conductor_ai_runtime::{AgentRuntime, Outcome, RunInput};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize, JsonSchema)]
enum Unit {
    Celsius,
    Fahrenheit,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Delivery {
    Pickup,
    Courier { address: String, floor: Option<u8> },
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Item {
    name: String,
    price: f64,
    parts: Vec<Item>,
}

/// Get the weather in a city.
#[tool]
fn get_weather(
    city: &str,
    #[schemars(range(min = 1, max = 7))] days: Option<u32>,
    unit: Option<Unit>,
) -> Value {
    json!([city, days, unit])
}

/// Place an order.
#[tool]
fn order(
    items: Vec<Item>,
    delivery: Delivery,
    notes: BTreeMap<String, String>,
    place: (f32, f32),
    extra: Value,
) -> Value {
    json!([json!(items), json!(delivery), json!(notes), json!(place), extra])
}

/// Say whether the shop is open.
#[tool]
fn is_open() -> bool {
    true
}

fn tool_turns() -> Vec<Message> {
    let calls = [
        ToolCall::new("a", "get_weather", json!({"city": "Paris"})),
        ToolCall::new("b", "is_open", json!({})),
    ];
    let results = [ToolResult::Value(json!({"celsius": 18})), ToolResult::Error("it timed out".to_owned())];
    let mut reply = ModelReply::default();
    reply.tool_calls = calls.to_vec();
    let results = calls.into_iter().zip(results).map(|(call, result)| Message::tool(&call, result));
    [Message::user("Weather in Paris? Are you open?"), Message::Assistant(reply)]
        .into_iter()
        .chain(results)
        .collect()
}

/// The tokens that the provider says it has read.
async fn tokens_read(runtime: &AgentRuntime, tools: Vec<ToolDef>, history: &[Message]) -> Result<u64> {
    let agent =
        Agent::builder("real").model("ollama/smollm2").tools(tools).max_turns(1).max_tokens(32).build()?;
    match runtime.run(&agent, RunInput::new("Is it warm?").history(history)).await {
        Ok(result) => Ok(result.usage().input),
        Err(error) => match (error.outcome(), error.progress()) {
            (Some(Outcome::CutOff | Outcome::TurnLimit), Some(progress)) => Ok(progress.usage().input),
            _ => Err(error.into()),
        },
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("it needs ollama's URL; run .ci/real-model")?;
    let server = DevServer::builder().env("OLLAMA_BASE_URL", url).start().await?;
    let runtime = AgentRuntime::new(server.config())?;
    let tools = || vec![get_weather::tool(), order::tool(), is_open::tool()];

    let bare = tokens_read(&runtime, Vec::new(), &[]).await?;
    let with_tools = tokens_read(&runtime, tools(), &[]).await?;
    let with_turns = tokens_read(&runtime, tools(), &tool_turns()).await?;
    println!(
        "The model read {bare} tokens, {with_tools} with the schemas, and {with_turns} with tool turns too."
    );
    ensure!(with_tools > bare + 100 && with_turns > with_tools + 50, "some of it did not reach the model");
    Ok(())
}
