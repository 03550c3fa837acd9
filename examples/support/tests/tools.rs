//! The tools and their schemas, with no server.

use anyhow::{Context, Result};
use conductor_ai::{ToolContext, ToolError, Tools, testing::check_schemas};
use serde_json::{Value, json};
use support::orders::{CUSTOMER_ID, Orders};
use tempfile::NamedTempFile;

/// Calls a tool for customer 1, as a worker would.
async fn call(db: &NamedTempFile, tool: &str, order_id: u32, key: &str) -> Result<Value> {
    let ctx =
        ToolContext::builder().state(CUSTOMER_ID, 1).credential("RECEIPT_KEY", "dummy").idempotency_key(key);
    let tools = Orders::open(db.path())?.into_tools();
    let tool = tools.iter().find(|candidate| candidate.name() == tool).context("no such tool")?;
    Ok(tool.call(json!({"order_id": order_id}), ctx.build()?).await.map_err(ToolError::into_error)?)
}

#[tokio::test]
async fn only_the_customers_own_orders_are_in_reach() -> Result<()> {
    let db = NamedTempFile::new()?;
    let own = call(&db, "look_up_order", 1001, "a").await?;
    assert_eq!(own, json!({"item": "Kettle", "cents": 3500, "refunded": false}));
    for tool in ["look_up_order", "refund_order"] {
        let error = call(&db, tool, 2001, "b").await.unwrap_err();
        assert_eq!(error.to_string(), "The customer has no such order.");
    }
    Ok(())
}

#[tokio::test]
async fn a_repeated_call_gets_the_same_receipt_and_a_second_refund_fails() -> Result<()> {
    let db = NamedTempFile::new()?;
    let receipt = call(&db, "refund_order", 1001, "first").await?;
    assert_eq!(receipt["signature"], "17ed189dddc4f92cb8717e754cbed0e6f75fcf1100c94fc301b4190d7158c3a6");
    assert_eq!(call(&db, "refund_order", 1001, "first").await?, receipt);
    let error = call(&db, "refund_order", 1001, "second").await.unwrap_err();
    assert_eq!(error.to_string(), "The order is already refunded.");
    Ok(())
}

#[test]
fn tool_schemas_are_unchanged() -> Result<()> {
    let agent = support::agent::build("openai/any", Orders::open(":memory:")?)?;
    Ok(check_schemas(&agent, "tests/tool-schemas.json")?)
}
