//! The tasks of a team: its conditions and its router.

use conductor_ai::__runtime::{Purpose, RouteFn, Test};
use conductor_ai::ToolError;
use serde_json::{Map, Value, json};

use super::condition::holds_after_member;
use super::{Output, Visit, entry, open};
use crate::host::router::ask_router;
use crate::protocol::FIRST_FORMAT;
use crate::protocol::sealed::from_inert;
use crate::run::earlier::protocol::payload::{DONE, output};
use crate::run::earlier::protocol::record::LatestTurn;

pub(super) async fn condition(
    visit: &Visit<'_>,
    test: &Test,
    purpose: &Purpose,
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input).await?;
    let latest: LatestTurn = open(&input.context)?;
    let holds = async || holds_after_member(visit, test, ctx.clone().into(), &input, &latest).await;
    Ok(match purpose {
        Purpose::Termination => entry(output::SHOULD_CONTINUE, !holds().await?),
        Purpose::Gate => {
            let decision = if holds().await? { output::STOP } else { output::CONTINUE };
            entry("result", json!({output::DECISION: decision}))
        }
        Purpose::Handoff { from } => entry(output::HANDOFF, from.contains(&latest.speaker) && holds().await?),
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
