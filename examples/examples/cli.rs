//! An agent that may run two git commands, and no others.

use conductor_ai::{Cli, ToolDef};
use conductor_ai_examples::{Setup, calls_then_report, print};
use serde_json::json;

fn git() -> ToolDef {
    ToolDef::cli("git", "Inspect the repository.", Cli::allow(["git status", "git --version"]))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let commands = ["git push", "git --version"].map(|command| ("git", json!({"command": command})));
    let setup = Setup::start(calls_then_report(commands)).await?;

    let agent = setup.agent("devops").tool(git()).build()?;
    print(&setup.runtime.run(&agent, "Which version of git is this?").await?);
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(git(), "schemas/cli.json")?)
}
