//! A worker, and the commands of its operator. `docs/operating.md` walks through them.

use std::fs::OpenOptions;
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use conductor_ai::{Agent, Secret, ToolError, tool};
use conductor_ai_examples::{Setup, calls_then_report};
use conductor_ai_runtime::{AgentClient, Outcome, RunQuery};
use futures_util::TryStreamExt;
use serde_json::json;

const AGENT: &str = "billing";
const AUDIT_LOG: &str = "audit/calls.log";

/// Look up an invoice.
#[tool]
fn invoice(number: u32, #[credential("BILLING_TOKEN")] token: Secret) -> String {
    format!("Invoice {number} is paid (asked with a token of {} bytes).", token.expose().len())
}

/// `INSTRUCTIONS` stands for a change to the code.
fn agent(setup: &Setup) -> Result<Agent> {
    let instructions = std::env::var("INSTRUCTIONS").unwrap_or_else(|_| "Answer briefly.".to_owned());
    let agent = setup.agent(AGENT).instructions(instructions);
    let agent = agent.tool(invoice::tool()).on_tool_start(async |call, ctx| {
        let log = OpenOptions::new().create(true).append(true).open(AUDIT_LOG);
        let mut log = log.map_err(|error| ToolError::terminal(format!("{AUDIT_LOG}: {error}")))?;
        writeln!(log, "{} {}", ctx.execution_id(), call.name)?;
        Ok(None)
    });
    Ok(agent.build()?)
}

async fn set_up() -> Result<Setup> {
    std::env::var("CONDUCTOR_SERVER_URL").context("set CONDUCTOR_SERVER_URL to your server")?;
    Setup::start(calls_then_report([("invoice", json!({"number": 7}))])).await
}

#[tokio::main]
async fn main() -> Result<()> {
    let (client, arguments) = (AgentClient::from_env()?, std::env::args().skip(1).collect::<Vec<_>>());
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["check"] => {
            let check = client.check_server([&agent(&set_up().await?)?]).await?;
            print!("{check}");
            ensure!(check.is_ready(), "the server is not ready");
        }
        ["serve"] => {
            let setup = set_up().await?;
            setup.runtime.serve([&agent(&setup)?], tokio::signal::ctrl_c()).await?;
        }
        ["ask", prompt] => print!("{}", client.start_deployed(AGENT, prompt).await?.result().await?),
        ["versions"] => {
            for listed in client.versions(AGENT).await? {
                let mark = if listed.is_current { " (current)" } else { "" };
                println!("version {}{mark}: {} open runs", listed.version, listed.open_runs.len());
            }
        }
        ["retry"] => {
            let mut failed = client.runs(RunQuery::agent(AGENT).outcome(Outcome::Failed));
            while let Some(run) = failed.try_next().await? {
                let result = client.handle(&run.execution_id).retry().await?.result().await?;
                println!("Retried {}: {}", run.execution_id, result.text());
            }
        }
        _ => bail!("usage: billing check | serve | ask PROMPT | versions | retry"),
    }
    Ok(())
}
