//! An agent that uses another, with a tool of its own, as a tool.

use conductor_ai::{ToolDef, tool};
use conductor_ai_examples::{Setup, calls_then_report, print};
use serde_json::json;

/// Look up how many people live in a town.
#[tool]
fn find_population(town: &str) -> usize {
    // A real tool would ask a database here.
    town.len() * 1000
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let manager =
        calls_then_report([("researcher", json!({"request": "How many people live in Exampleton?"}))]);
    let researcher = calls_then_report([("find_population", json!({"town": "Exampleton"}))]);
    let setup = Setup::start(move |request| {
        if request.tools[0].name == "researcher" { manager(request) } else { researcher(request) }
    })
    .await?;

    let researcher = setup
        .agent("researcher")
        .description("Finds facts about places.")
        .tool(find_population::tool())
        .build()?;
    let manager = setup
        .agent("manager")
        .instructions("Delegate all research.")
        .tool(ToolDef::agent(&researcher))
        .build()?;
    print(&setup.runtime.run(&manager, "How large is Exampleton?").await?);
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(find_population::tool(), "schemas/delegation.json")?)
}
