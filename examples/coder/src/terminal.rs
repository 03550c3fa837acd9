//! Shows a run as it goes, and puts its approvals to the user.

use std::io::{self, Write};

use anyhow::{Context, Result};
use conductor_ai::{ToolCall, ToolResult};
use conductor_ai_runtime::{Decision, Event, RunHandle, Wait, WaitKind};
use futures_util::StreamExt;

const SUMMARY_CHARS: usize = 160;

/// Shows the run from its start to its end.
pub async fn follow(handle: &RunHandle) -> Result<()> {
    let mut events = handle.events();
    while let Some(event) = events.next().await {
        match event {
            Event::Text { text, .. } => show(&text)?,
            Event::Discard { .. } => show("\n[That reply begins again.]\n")?,
            Event::ToolCall { call, .. } => {
                show(&format!("\n> {} {}\n", call.name, summary(&call.arguments)))?
            }
            Event::ToolResult { call, .. } => match call.result {
                ToolResult::Value(value) => show(&format!("< {}\n", summary(&value)))?,
                ToolResult::Error(error) => show(&format!("! {}\n", summary(&error)))?,
            },
            Event::Compacted { tokens_before, tokens_after, .. } => {
                show(&format!("[Compacted from {tokens_before} to {tokens_after} tokens.]\n"))?
            }
            Event::Waiting(wait) => decide(&wait).await?,
            Event::Ended(result) => show(&format!("\n[Done, with {} tokens.]\n", result?.usage().total()))?,
            _ => {}
        }
    }
    Ok(())
}

async fn decide(wait: &Wait) -> Result<()> {
    let WaitKind::Approval { pending, .. } = wait.kind() else { return Ok(()) };
    let mut decisions = Vec::new();
    for pending in pending {
        let is_allowed = ask(&pending.call).await?;
        let decision = if is_allowed { Decision::approve() } else { Decision::deny("The user said no.") };
        decisions.push((&pending.call.id, decision));
    }
    Ok(wait.decide(decisions).await?)
}

/// Shows all of the call, and its path last, where a long text cannot push it out of sight.
async fn ask(call: &ToolCall) -> Result<bool> {
    show(&format!(
        "\n{} {:#}\nAllow this change to {}? [y/N] ",
        call.name, call.arguments, call.arguments["path"]
    ))?;
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
    let answer = line.context("the input has ended, and the run still waits; go on with --resume")?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn summary(value: &impl ToString) -> String {
    value.to_string().chars().take(SUMMARY_CHARS).collect()
}

/// A model or a file could redraw the screen with control characters, so those are replaced.
fn show(text: &str) -> io::Result<()> {
    let is_unsafe = |sign: char| sign.is_control() && !matches!(sign, '\n' | '\t');
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.replace(is_unsafe, "\u{FFFD}").as_bytes())?;
    stdout.flush()
}
