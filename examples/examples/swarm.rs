//! A team whose members transfer the conversation to each other.

use conductor_ai::{Strategy, Turns, tool};
use conductor_ai_examples::{Setup, print};
use conductor_ai_runtime::dev::Reply;
use serde_json::json;

/// Send a copy of an invoice.
#[tool]
fn resend_invoice(number: u32) -> String {
    format!("Invoice {number} is sent.")
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::start(|request| match request.tools.first().map(|tool| tool.name.as_str()) {
        Some("transfer_to_billing") => {
            Reply::call("transfer_to_billing", json!({"message": "They lost invoice 7."}))
        }
        Some("resend_invoice") if request.tool_results().is_empty() => {
            Reply::call("resend_invoice", json!({"number": 7}))
        }
        _ => Reply::text("A copy of invoice 7 is on its way."),
    })
    .await?;

    let billing =
        setup.agent("billing").description("Handles invoices.").tool(resend_invoice::tool()).build()?;
    let repairs = setup.agent("repairs").description("Handles broken devices.").build()?;
    let front_desk = setup
        .agent("front_desk")
        .instructions("Transfer to whoever can help.")
        .agents([billing, repairs], Strategy::swarm(Turns::up_to(6)))
        .build()?;

    print(&setup.runtime.run(&front_desk, "I lost invoice 7.").await?);
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(resend_invoice::tool(), "schemas/swarm.json")?)
}
