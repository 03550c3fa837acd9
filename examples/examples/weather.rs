//! An agent whose answer comes from a Rust function, and is printed as it is written.

use std::io::{Write, stdout};
use std::time::Duration;

use conductor_ai::{Agent, tool};
use conductor_ai_examples::{Setup, calls_then_report};
use conductor_ai_runtime::Event;
use futures_util::StreamExt;
use serde::Serialize;
use serde_json::json;

#[derive(Serialize)]
struct Forecast {
    city: String,
    celsius: Vec<u8>,
}

/// Get the highest temperature of each coming day in a city.
#[tool]
async fn get_weather(
    /// The city's name, such as "Paris".
    city: &str,
    /// How many days to look ahead.
    #[schemars(range(min = 1, max = 7))]
    days: Option<u8>,
) -> Forecast {
    // A real tool would ask a weather service here.
    Forecast { city: city.to_owned(), celsius: (0..days.unwrap_or(1)).map(|day| 18 + day).collect() }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let script = calls_then_report([("get_weather", json!({"city": "Paris", "days": 2}))]);
    let setup = Setup::start(move |request| script(request).paced(Duration::from_millis(200))).await?;

    // The model is a plain string, such as "anthropic/claude-sonnet-5-5".
    let agent =
        Agent::builder("weather").model(setup.model()).instructions("Be brief.").tool(get_weather::tool());
    let agent = setup.or_scripted(agent).build()?;
    let handle = setup.runtime.start(&agent, "How warm is Paris today and tomorrow?").await?;

    let mut events = handle.events();
    while let Some(event) = events.next().await {
        match event {
            Event::Text { text, .. } => print!("{text}"),
            Event::Discard { .. } => println!(" [The call has failed, and is made again.]"),
            Event::ToolCall { call, .. } => println!("[{}({})]", call.name, call.arguments),
            Event::Ended(result) => println!("\n[Run {} has ended.]", result?.execution_id()),
            _ => {}
        }
        stdout().flush()?;
    }
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(get_weather::tool(), "schemas/weather.json")?)
}
