//! Checks that a real model calls a tool and goes on with a conversation, and that its endpoint takes our schemas and
//! streams, in each API. `.ci/real-model` starts llama.cpp, and runs this with its URL.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use conductor_ai::{Agent, Message, Model, ModelApi, ModelReply, ToolCall, ToolDef, ToolResult, tool};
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
    println!("It read {bare} tokens, {with_tools} with the schemas, and {with_turns} with tool turns too.");
    ensure!(with_tools > bare + 100 && with_turns > with_tools + 50, "some of it did not reach the model");
    Ok(())
}

async fn check_stream(runtime: &AgentRuntime, model: &Model) -> Result<()> {
    let agent = Agent::builder("streamed").model(model).temperature(0.0).build()?;
    let handle = runtime.start(&agent, "Describe the sea in one sentence.").await?;
    let piece = async |event| if let Event::Text { text, .. } = event { Some(text) } else { None };
    let pieces: Vec<String> = handle.events().filter_map(piece).collect().await;
    println!("It wrote {pieces:?}");
    ensure!(pieces.len() > 1, "the reply was not streamed");
    ensure!(pieces.concat() == handle.result().await?.text(), "the pieces are not the answer");
    Ok(())
}

/// Get the weather in a city.
#[tool]
fn get_forecast(city: &str) -> String {
    format!("Sunny and 23 degrees in {city}")
}

async fn check_conversation(runtime: &AgentRuntime, model: &Model, id: &str) -> Result<()> {
    let instructions = "Always begin with <tool_call>.";
    let agent =
        Agent::builder("forecaster").model(model).instructions(instructions).tool(get_forecast::tool());
    let agent = agent.max_turns(3).max_tokens(100).build()?;
    let mut tokens = 0;
    for city in ["Paris", "Rome"] {
        let result =
            runtime.run(&agent, RunInput::new(format!("Weather in {city}?")).conversation(id)).await?;
        let calls: Vec<_> =
            result.tool_calls().iter().map(|done| (&done.call.name, &done.call.arguments)).collect();
        println!("It called {} and answered {:?}", json!(calls), result.text());
        ensure!(json!(calls) == json!([["get_forecast", {"city": city}]]), "that is not the call");
        ensure!(result.text().contains("23"), "the result has not reached the model");
        ensure!(result.usage().input > tokens + 50, "the conversation has not reached the model");
        tokens = result.usage().input;
    }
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
    println!("It answered {}", json!(answer));
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("it needs llama.cpp's URL; run .ci/real-model")?;
    let server = DevServer::builder().start().await?;
    let runtime = AgentRuntime::new(server.config())?;
    for api in [ModelApi::ChatCompletions, ModelApi::Messages, ModelApi::Responses] {
        println!("{api:?}:");
        let model = Model::hosted("openai/smollm2").api(api).base_url(&url).api_key("dummy");
        check_conversation(&runtime, &model, &format!("{api:?}")).await?;
        check_requests(&runtime, &model).await?;
        check_stream(&runtime, &model).await?;
        // In its other APIs, llama.cpp enforces no schema.
        if api == ModelApi::ChatCompletions {
            check_typed_answer(&runtime, &model).await?;
        }
    }
    Ok(())
}
