//! Guardrails that keep personal data from the model, in the prompt and in a tool's result.

use conductor_ai::{Guardrail, tool};
use conductor_ai_examples::{Setup, calls_then_report, print};
use serde_json::{Value, json};

/// Look up an order.
#[tool]
fn find_order(id: u32) -> Value {
    json!({"id": id, "status": "shipped", "contact": "customer@example.org"})
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::start(calls_then_report([("find_order", json!({"id": 1042}))])).await?;

    let emails = Guardrail::deny_pattern("emails", r"[\w.+-]+@[\w-]+(\.[\w-]+)+").replace_with("[email]");
    let cards = Guardrail::deny_pattern("cards", r"\b(\d[ -]?){15}\d\b").replace_with("[card]");
    let agent = setup
        .agent("discreet")
        .input_guardrail(cards)
        .tool(find_order::tool().with_output_guardrail(emails))
        .build()?;
    let result = setup.runtime.run(&agent, "Where is order 1042? I paid with 4111 1111 1111 1111.").await?;

    println!("The model was asked: {}", result.messages()[0].text().unwrap_or_default());
    print(&result);
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(find_order::tool(), "schemas/redaction.json")?)
}
