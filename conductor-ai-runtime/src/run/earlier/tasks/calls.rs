//! The two tasks around a turn's tool calls.

use conductor_ai::__runtime::{Hooks, Position, ToolSpec, tool_spec};
use conductor_ai::{CompletedCall, ToolDef, ToolError, ToolResult};

use super::Visit;
use crate::host::arguments::form;
use crate::host::calls::{before, prepare_approval, review_result};
use crate::host::chain::Chain;
use crate::protocol::limits::check_whole_result;
use crate::protocol::limits::{NO_ROOM, stored_size};
use crate::protocol::sealed::seal;
use crate::run::earlier::protocol::held::Held;
use crate::run::earlier::protocol::limits::MAX_INLINE_BYTES;
use crate::run::earlier::protocol::payload::StepInput;
use crate::run::earlier::protocol::record::{Context, Discovered, End, Progress, Record};
use crate::run::earlier::protocol::waits::CallDecision;

/// After the calls, it gives each with its result.
pub(super) async fn serve(
    visit: &Visit<'_>,
    chain: &Chain<'_>,
    hooks: &Hooks,
    tools: &[ToolDef],
    input: &StepInput,
    record: &mut Record,
) -> Result<Vec<CompletedCall>, ToolError> {
    let catalog: Vec<Discovered> =
        if input.catalog.is_empty() { Vec::new() } else { super::open(&input.catalog)? };
    let mut held = Held::of(&input.held).map_err(|_| super::unreadable())?;
    let tool_of = |call: &Progress| {
        let found = catalog.iter().find(|found| found.name == call.call.name);
        let name = found.map_or(&call.call.name, |found| &found.source);
        tools.iter().find(|tool| tool.name() == name).map(tool_spec)
    };
    let (run, mut done): (Context, _) = (super::open(&input.context)?, Vec::new());
    if chain.position == Position::BeforeTool {
        for (call, tool) in record
            .calls
            .iter()
            .filter(|call| call.result.is_none())
            .filter_map(|call| Some((call, tool_of(call)?)))
        {
            visit.check_arguments(tool, &call.call.arguments, form(call.decoded), run.leg.as_ref()).await?;
        }
    }
    let decisions: Option<Vec<CallDecision>> = input.decisions.as_deref().map(super::open).transpose()?;
    for (index, call) in record.calls.iter_mut().enumerate().filter(|(_, call)| !call.kept) {
        let (tool, chain) = (tool_of(call), &chain.for_call(index));
        if let Some(decisions) = &decisions {
            let changed = decisions.iter().find(|decision| decision.index == index);
            let Some(arguments) = changed.and_then(|decision| decision.arguments.clone()) else { continue };
            call.call.arguments = arguments;
        }
        let end = match chain.position {
            Position::BeforeTool => {
                let end = before(chain, hooks, tool, call).await?;
                // Whoever has given the arguments is not asked about them.
                if let Some(tool) = tool.filter(|_| call.result.is_none() && decisions.is_none()) {
                    let needed = input.needed.get(&tool.name).cloned().unwrap_or_default();
                    prepare_approval(chain, tool, call, &needed, &|| visit.bare_context(&run)).await?;
                }
                call.withheld = call.result.is_some();
                end
            }
            // The turn was rejected or refused, so this call has not run.
            _ if call.result.is_none() => None,
            _ => {
                let stored = call.result.clone();
                if let Some(at) = &call.at {
                    call.result =
                        Some(held.take(at).map_err(|error| ToolError::terminal(error.to_string()))?);
                }
                let given = call.result.clone();
                let end = after(chain, hooks, tool, call).await?;
                done.extend(call.result.clone().map(|result| CompletedCall::new(call.call.clone(), result)));
                if call.result == given {
                    call.result = stored;
                } else {
                    keep_changed(call, &mut record.room);
                }
                end
            }
        };
        record.end = record.end.take().or(end);
    }
    Ok(done)
}

/// Leaves a result that a hook or a guardrail has changed in the record, if the loop has `room` for it.
fn keep_changed(call: &mut Progress, room: &mut Option<i64>) {
    (call.at, call.bytes) = (None, None);
    let (Some(room), bytes) = (room, stored_size(&seal(&call.result))) else { return };
    // This task's output has it, and the turn's news.
    let cost = i64::try_from(2 * bytes).unwrap_or(i64::MAX);
    if cost <= *room || bytes <= MAX_INLINE_BYTES {
        *room = room.saturating_sub(cost);
    } else {
        call.result = Some(ToolResult::Error(NO_ROOM.to_owned()));
    }
}

async fn after(
    chain: &Chain<'_>,
    hooks: &Hooks,
    tool: Option<&ToolSpec>,
    call: &mut Progress,
) -> Result<Option<End>, ToolError> {
    let end = review_result(chain, hooks, tool, call).await?;
    call.result = call.result.take().map(within_limits);
    Ok(end)
}

fn within_limits(result: ToolResult) -> ToolResult {
    let too_large =
        if let ToolResult::Value(value) = &result { check_whole_result(value).err() } else { None };
    too_large.map_or(result, ToolResult::Error)
}
