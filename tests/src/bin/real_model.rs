//! Checks that a real provider accepts our schemas, and a conversation that holds tool turns, from
//! both kinds of model, and that it streams to a hosted one.
//! `.ci/real-model` starts one, and runs this with its URL. The model is too small for its answers to count.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use conductor_ai::{Agent, Message, Model, ModelReply, ToolCall, ToolDef, ToolResult, tool};
use conductor_ai_runtime::dev::DevServer;
use conductor_ai_runtime::{AgentRuntime, Event, Outcome, RunInput};
use futures_util::StreamExt;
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
async fn tokens_read(
    runtime: &AgentRuntime,
    model: &Model,
    tools: Vec<ToolDef>,
    history: &[Message],
) -> Result<u64> {
    let agent = Agent::builder("real").model(model).tools(tools).max_turns(1).max_tokens(32).build()?;
    match runtime.run(&agent, RunInput::new("Is it warm?").history(history)).await {
        Ok(result) => Ok(result.usage().input),
        Err(error) => match (error.outcome(), error.progress()) {
            (Some(Outcome::CutOff | Outcome::TurnLimit), Some(progress)) => Ok(progress.usage().input),
            _ => Err(error.into()),
        },
    }
}

async fn check_requests(runtime: &AgentRuntime, model: &Model) -> Result<()> {
    let tools = || vec![get_weather::tool(), order::tool(), is_open::tool()];
    let bare = tokens_read(runtime, model, Vec::new(), &[]).await?;
    let with_tools = tokens_read(runtime, model, tools(), &[]).await?;
    let with_turns = tokens_read(runtime, model, tools(), &tool_turns()).await?;
    println!(
        "{model:?} read {bare} tokens, {with_tools} with the schemas, and {with_turns} with tool turns too."
    );
    ensure!(with_tools > bare + 100 && with_turns > with_tools + 50, "some of it did not reach the model");
    Ok(())
}

async fn check_stream(runtime: &AgentRuntime, model: &Model) -> Result<()> {
    let agent = Agent::builder("streamed")
        .model(model)
        .temperature(0.0)
        .stop_sequences(["."])
        .max_tokens(200)
        .build()?;
    let handle = runtime.start(&agent, "Describe the sea in one long sentence.").await?;
    let piece = async |event| if let Event::Text { text, .. } = event { Some(text) } else { None };
    let pieces: Vec<String> = handle.events().filter_map(piece).collect().await;
    println!("{model:?} wrote {pieces:?}");
    ensure!(pieces.len() > 1, "the reply was not streamed");
    ensure!(pieces.concat() == handle.result().await?.text(), "the pieces are not the answer");
    Ok(())
}

/// So small a model writes this only if it is held to the schema.
async fn check_typed_answer(runtime: &AgentRuntime, model: &Model) -> Result<()> {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Choice {
        unit: Unit,
        is_metric: bool,
    }
    let agent =
        Agent::builder("typed").model(model).answer_type::<Choice>().max_turns(1).max_tokens(200).build()?;
    let answer: Choice = runtime.run(&agent, "Which unit do they use in Paris?").await?.json()?;
    println!("{model:?} answered {}", json!(answer));
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("it needs ollama's URL; run .ci/real-model")?;
    let server = DevServer::builder().env("OLLAMA_BASE_URL", &url).start().await?;
    let runtime = AgentRuntime::new(server.config())?;
    check_requests(&runtime, &Model::server("ollama/smollm2")).await?;

    // Ollama also copies the API of openai.
    for provider in ["ollama", "openai"] {
        let model = Model::hosted(format!("{provider}/smollm2")).base_url(&url).api_key("dummy");
        check_requests(&runtime, &model).await?;
        check_stream(&runtime, &model).await?;
        check_typed_answer(&runtime, &model).await?;
    }
    Ok(())
}
