//! An agent whose answer comes from a Rust function.

use conductor_ai::tool;
use conductor_ai_examples::{Setup, calls_then_report, print};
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
    let setup =
        Setup::start(calls_then_report([("get_weather", json!({"city": "Paris", "days": 2}))])).await?;

    let agent = setup.agent("weather").instructions("Be brief.").tool(get_weather::tool()).build()?;
    let result = setup.runtime.run(&agent, "How warm is Paris today and tomorrow?").await?;

    print(&result);
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(get_weather::tool(), "schemas/weather.json")?)
}
