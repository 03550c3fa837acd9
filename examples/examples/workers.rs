//! Who serves a call: an external tool goes to a separate worker, and a stateful one stays here.

use std::sync::atomic::{AtomicU32, Ordering};

use conductor_ai::{ToolDef, tool, tools};
use conductor_ai_examples::{Setup, calls_then_report, print};
use conductor_ai_runtime::Health;
use serde_json::{Value, json};

/// Score a loan application.
#[tool(external)]
fn score(income: u32) -> u32;

#[derive(Default)]
struct Tickets(AtomicU32);

#[tools]
impl Tickets {
    /// Take the next ticket number.
    #[tool(stateful)]
    fn next_ticket(&self) -> u32 {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::start_server(calls_then_report([
        ("next_ticket", json!({})),
        ("score", json!({"income": 52_000})),
    ]))
    .await?;

    // This half would be another program, in any language.
    let body = ToolDef::from_blocking_fn("score", "Score.", |args: Value, _| {
        Ok(args["income"].as_u64().map(|income| income / 100))
    });
    let scoring =
        setup.agent("scoring").tool(body.with_input_schema(score::tool().input_schema().clone())).build()?;
    let worker = setup.runtime.clone();
    tokio::spawn(async move { worker.serve([&scoring], std::future::pending::<()>()).await });
    while setup.runtime.health() != Health::Serving {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }

    let agent = setup.agent("loans").tool(score::tool()).tools(Tickets::default()).build()?;
    print(&setup.runtime.run(&agent, "Take a ticket, then score an income of 52,000.").await?);
    setup.runtime.shutdown().await;
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(score::tool(), "schemas/workers.json")?)
}
