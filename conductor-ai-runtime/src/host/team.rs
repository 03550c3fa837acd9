//! The tasks of a team: its conditions and its router.

use conductor_ai::__runtime::{Purpose, RouteFn, Test};
use conductor_ai::{HookContext, ToolError, ToolResult};
use serde_json::{Map, Value, json};

use super::chain::blame;
use super::{Output, Visit, entry, open};
use crate::payload::LatestTurn;
use crate::record::tally;
use crate::sealed::from_inert;

/// The outputs are in the shapes that the server's own steps read.
pub(super) async fn condition(
    visit: &Visit<'_>,
    test: &Test,
    purpose: &Purpose,
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input)?;
    let turn = Turn { visit, ctx: ctx.into(), latest: open(&input.context)? };
    Ok(match purpose {
        Purpose::Termination => entry("should_continue", !turn.meets(test).await?),
        Purpose::Gate => {
            entry("result", json!({"decision": if turn.meets(test).await? { "stop" } else { "continue" }}))
        }
        Purpose::Handoff { from } => {
            entry("handoff", from.contains(&turn.latest.speaker) && turn.meets(test).await?)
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
    let named =
        visit.attempt.run(route.call((from_inert(&input.record.unwrap_or_default()), ctx.into()))).await;
    match named.map_err(|error| blame("the router", &error))? {
        // The server would take it to mean that the work is done.
        Some(name) if !members.contains(&name) => Err(ToolError::terminal(format!(
            "the router named `{name}`; the members are {}",
            members.join(", ")
        ))),
        name => Ok(entry("result", name.as_deref().unwrap_or("DONE"))),
    }
}

/// The turn that a member has just finished. Its answer and calls are read from its record, since
/// they could be more than a workflow's variables hold.
struct Turn<'a> {
    visit: &'a Visit<'a>,
    ctx: HookContext,
    latest: LatestTurn,
}

impl Turn<'_> {
    async fn meets(&self, test: &Test) -> Result<bool, ToolError> {
        let api = &self.visit.host.api;
        Ok(match test {
            Test::Turns(count) => self.latest.turns >= *count,
            Test::Text(words) => self.answer().await?.to_lowercase().contains(words),
            Test::Function(function) => {
                let met =
                    self.visit.attempt.run(function.call((self.answer().await?, self.ctx.clone()))).await;
                met.map_err(|error| blame("a condition", &error))?
            }
            Test::Tokens(count) => {
                tally(api, &api.execution(self.ctx.execution_id()).await?).await?.usage.total() >= *count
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
        let output = self.visit.host.api.status(&self.latest.execution).await?.output;
        Ok(from_inert(output["result"].as_str().ok_or("the member's answer is not in its record yet")?))
    }
}
