//! The worker that `docs/operating.md` deploys, rolls back and mends.

use std::fs::OpenOptions;
use std::io::Write;

use anyhow::{Context, Result};
use conductor_ai::{Agent, Secret, ToolError, tool};
use conductor_ai_examples::{Setup, calls_then_report};
use serde_json::json;

const AUDIT_LOG: &str = "audit/calls.log";

/// Look up an invoice.
#[tool]
fn invoice(number: u32, #[credential("BILLING_TOKEN")] token: Secret) -> String {
    format!("Invoice {number} is paid (asked with a token of {} bytes).", token.expose().len())
}

/// `INSTRUCTIONS` stands for a change to the code.
fn agent(setup: &Setup) -> Result<Agent> {
    let instructions = std::env::var("INSTRUCTIONS").unwrap_or_else(|_| "Answer briefly.".to_owned());
    let agent = setup.agent("billing").instructions(instructions);
    let agent = agent.tool(invoice::tool()).on_tool_start(async |call, ctx| {
        let log = OpenOptions::new().create(true).append(true).open(AUDIT_LOG);
        let mut log = log.map_err(|error| ToolError::terminal(format!("{AUDIT_LOG}: {error}")))?;
        writeln!(log, "{} {}", ctx.execution_id(), call.name)?;
        Ok(None)
    });
    Ok(agent.build()?)
}

#[tokio::main]
async fn main() -> Result<()> {
    std::env::var("CONDUCTOR_SERVER_URL").context("set CONDUCTOR_SERVER_URL to your server")?;
    let setup = Setup::start(calls_then_report([("invoice", json!({"number": 7}))])).await?;
    Ok(setup.runtime.serve([&agent(&setup)?], tokio::signal::ctrl_c()).await?)
}
