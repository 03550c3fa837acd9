//! The tasks of a team: its conditions and its router.

use conductor_ai::__runtime::{Purpose, RouteFn, Test};
use conductor_ai::{HookContext, TokenUsage, ToolError, ToolResult};
use serde_json::{Map, Value, json};

use super::chain::blame;
use super::{Output, Visit, entry, open};
use crate::protocol::FIRST_FORMAT;
use crate::protocol::payload::{DONE, StepInput, output};
use crate::protocol::record::{LatestTurn, Record};
use crate::protocol::sealed::from_inert;
use crate::protocol::tally::tally;

pub(super) async fn condition(
    visit: &Visit<'_>,
    test: &Test,
    purpose: &Purpose,
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input)?;
    let turn = Turn { visit, ctx: ctx.into(), latest: open(&input.context)?, input };
    Ok(match purpose {
        Purpose::Termination => entry(output::SHOULD_CONTINUE, !turn.meets(test).await?),
        Purpose::Gate => {
            let decision = if turn.meets(test).await? { output::STOP } else { output::CONTINUE };
            entry("result", json!({output::DECISION: decision}))
        }
        Purpose::Handoff { from } => {
            entry(output::HANDOFF, from.contains(&turn.latest.speaker) && turn.meets(test).await?)
        }
    })
}

pub(super) async fn route(
    visit: &Visit<'_>,
    route: &RouteFn,
    members: &[String],
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input)?;
    let transcript = if input.format == FIRST_FORMAT {
        from_inert(&input.record.unwrap_or_default())
    } else {
        input.transcript.iter().map(|part| open(part)).collect::<Result<Vec<String>, _>>()?.join("\n\n")
    };
    let named = visit.attempt.run(route.call((transcript, ctx.into()))).await;
    match named.map_err(|error| blame("the router", &error))? {
        // The workflow would take it to mean that the work is done.
        Some(name) if !members.contains(&name) => Err(ToolError::terminal(format!(
            "the router named `{name}`; the members are {}",
            members.join(", ")
        ))),
        name => Ok(entry("result", name.as_deref().unwrap_or(DONE))),
    }
}

/// The turn that a member has just finished.
struct Turn<'a> {
    visit: &'a Visit<'a>,
    ctx: HookContext,
    latest: LatestTurn,
    input: StepInput,
}

impl Turn<'_> {
    async fn meets(&self, test: &Test) -> Result<bool, ToolError> {
        let api = &self.visit.host.kit.api;
        Ok(match test {
            Test::Turns(count) => self.latest.turns >= *count,
            Test::Text(words) => self.answer().await?.to_lowercase().contains(words),
            Test::Function(function) => {
                let met =
                    self.visit.attempt.run(function.call((self.answer().await?, self.ctx.clone()))).await;
                met.map_err(|error| blame("a condition", &error))?
            }
            Test::Tokens(count) => {
                let usage = tally(api, &api.execution(self.ctx.execution_id()).await?).await?.usage;
                usage.into_values().sum::<TokenUsage>().total() >= *count
            }
            Test::ToolResult { tool, text: words } => {
                let calls = tally(api, &api.execution(&self.latest.execution).await?).await?.calls;
                calls.iter().filter(|done| done.call.name == *tool).any(|done| match &done.result {
                    ToolResult::Value(Value::String(said)) | ToolResult::Error(said) => {
                        said.to_lowercase().contains(words)
                    }
                    ToolResult::Value(value) => value.to_string().to_lowercase().contains(words),
                })
            }
            Test::All(parts) => {
                Box::pin(self.meets(&parts[0])).await? && Box::pin(self.meets(&parts[1])).await?
            }
            Test::Any(parts) => {
                Box::pin(self.meets(&parts[0])).await? || Box::pin(self.meets(&parts[1])).await?
            }
        })
    }

    async fn answer(&self) -> Result<String, ToolError> {
        if self.input.format > FIRST_FORMAT {
            return Ok(open::<Record>(self.input.record.as_deref().unwrap_or_default())?.text);
        }
        let output = self.visit.host.kit.api.status(&self.latest.execution).await?.output;
        Ok(from_inert(output["result"].as_str().ok_or("the member's answer is not in its record yet")?))
    }
}
