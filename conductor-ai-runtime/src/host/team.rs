//! The tasks of a team: its conditions and its router.

use conductor_ai::__runtime::{Purpose, RouteFn, Test};
use conductor_ai::{HookContext, ToolError};
use serde_json::{Map, Value, json};

use super::condition::{Said, Turn};
use super::harness::blame;
use super::{Harness, Output, Visit, entry, open};
use crate::protocol::FIRST_FORMAT;
use crate::protocol::payload::{DONE, output};
use crate::protocol::record::LatestTurn;
use crate::protocol::sealed::from_inert;

pub(super) async fn condition(
    visit: &Visit<'_>,
    test: &Test,
    purpose: &Purpose,
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input).await?;
    let latest: LatestTurn = open(&input.context)?;
    let said = Said::ByMember { execution: &latest.execution, input: &input };
    let turn = Turn { harness: &visit.harness, ctx: ctx.into(), number: latest.turns, tokens: None, said };
    Ok(match purpose {
        Purpose::Termination => entry(output::SHOULD_CONTINUE, !turn.meets(test).await?),
        Purpose::Gate => {
            let decision = if turn.meets(test).await? { output::STOP } else { output::CONTINUE };
            entry("result", json!({output::DECISION: decision}))
        }
        Purpose::Handoff { from } => {
            entry(output::HANDOFF, from.contains(&latest.speaker) && turn.meets(test).await?)
        }
    })
}

pub(super) async fn route(
    visit: &Visit<'_>,
    route: &RouteFn,
    members: &[String],
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input).await?;
    let transcript = if input.format == FIRST_FORMAT {
        from_inert(&input.record.unwrap_or_default())
    } else {
        input.transcript.iter().map(|part| open(part)).collect::<Result<Vec<String>, _>>()?.join("\n\n")
    };
    let named = ask_router(&visit.harness, route, members, transcript, ctx.into()).await?;
    Ok(entry("result", named.as_deref().unwrap_or(DONE)))
}

/// Gives one of the `members`, or none if the work is done.
pub(super) async fn ask_router(
    harness: &Harness,
    route: &RouteFn,
    members: &[String],
    transcript: String,
    ctx: HookContext,
) -> Result<Option<String>, ToolError> {
    let named = harness.run(route.call((transcript, ctx))).await;
    match named.map_err(|error| blame("the router", &error))? {
        // The team would take it to mean that the work is done.
        Some(name) if !members.contains(&name) => Err(ToolError::terminal(format!(
            "the router named `{name}`; the members are {}",
            members.join(", ")
        ))),
        name => Ok(name),
    }
}
