//! A run that waits until a message reaches it, such as from a webhook.

use conductor_ai::{Inbox, ToolDef};
use conductor_ai_examples::{Setup, calls_then_report, print};
use serde_json::json;

fn await_payment() -> ToolDef {
    ToolDef::wait_for_message("await_payment", "Wait until the payment is confirmed.", Inbox::one())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::start(calls_then_report([("await_payment", json!({}))])).await?;

    let agent = setup.agent("checkout").tool(await_payment()).build()?;
    let started = setup.runtime.start(&agent, "Tell me when order 1042 is paid.").await?;

    // The sender needs only the run's id, and may be another process.
    setup.runtime.handle(started.execution_id()).send_message(json!({"order": 1042, "paid": true})).await?;
    print(&started.result().await?);
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(await_payment(), "schemas/messages.json")?)
}
