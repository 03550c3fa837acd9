//! The two tasks around a turn's tool calls: for each call the hooks, then the tool's guardrails.

use std::collections::BTreeSet;

use conductor_ai::__runtime::{GuardrailSpec, Hooks, Position, Scope, ToolSpec, narrowed, tool_spec};
use conductor_ai::{CallOverride, CompletedCall, OnFail, ToolContext, ToolDef, ToolError, ToolResult};
use serde_json::Value;

use super::Visit;
use super::chain::Chain;
use super::failure::for_model;
use super::guardrail::{Judgement, judge};
use super::harness::blame;
use super::tool::{decode_arguments, form};
use crate::protocol::held::Held;
use crate::protocol::limits::{MAX_INLINE_BYTES, NO_ROOM, check_result, stored_size};
use crate::protocol::payload::StepInput;
use crate::protocol::record::{Context, Discovered, End, EndKind, Progress, Record, Refusal};
use crate::protocol::sealed::seal;
use crate::protocol::waits::CallDecision;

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

/// Gives an error to a call that could not run even if a person approved it, and asks `approval_when` of any other.
pub(super) async fn prepare_approval(
    chain: &Chain<'_>,
    tool: &ToolSpec,
    call: &mut Progress,
    needed: &BTreeSet<String>,
    bare: &(dyn Fn() -> ToolContext + Sync),
) -> Result<(), ToolError> {
    for name in needed {
        match chain.harness.credential(name, bare).await {
            Ok(Ok(_)) => {}
            Err(error) if !error.is_terminal() || error.is_fatal() => return Err(error),
            Ok(Err(error)) | Err(error) => {
                call.result = Some(ToolResult::Error(for_model(&error, &tool.name, &chain.harness.mask())));
                return Ok(());
            }
        }
    }
    if let Some(rule) = &tool.approval_when {
        let asked = rule.call((call.call.arguments.clone(), narrowed(&chain.ctx, &"approval")));
        let answer = chain.harness.run(asked).await;
        call.asks = answer.map_err(|error| blame(&format!("`approval_when` of `{}`", tool.name), &error))?;
    }
    Ok(())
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

pub(super) async fn before(
    chain: &Chain<'_>,
    hooks: &Hooks,
    tool: Option<&ToolSpec>,
    call: &mut Progress,
) -> Result<Option<End>, ToolError> {
    // Decoded first, so that `"500"` cannot pass a check that 500 would fail.
    drop(decode(tool, call));
    match chain.first_override(&hooks.before_tool, &call.call).await? {
        Some(CallOverride::Arguments(arguments)) => call.call.arguments = arguments,
        Some(CallOverride::Refuse(reason)) => {
            let reason = chain.harness.mask().text(&reason);
            call.result = Some(ToolResult::Error(format!("The call was refused. {reason}")))
        }
        _ => {}
    }
    let Some(tool) = tool else { return Ok(None) };
    let mut guardrails = tool.input_guardrails.iter();
    while call.result.is_none() {
        call.result = decode(Some(tool), call).err().map(|error| ToolResult::Error(error.to_string()));
        let Some(guardrail) = guardrails.next().filter(|_| call.result.is_none()) else { break };
        match judge(chain, guardrail, &call.call.arguments).await? {
            Judgement::Passed => {}
            Judgement::Replaced(arguments) => call.call.arguments = arguments,
            Judgement::Refused(reason) => {
                if let Some(end) = refuse(call, guardrail, Scope::ToolInput, reason) {
                    return Ok(Some(end));
                }
            }
        }
    }
    Ok(None)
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

pub(super) fn within_limits(result: ToolResult) -> ToolResult {
    let too_large = if let ToolResult::Value(value) = &result { check_result(value).err() } else { None };
    too_large.map_or(result, ToolResult::Error)
}

pub(super) async fn review_result(
    chain: &Chain<'_>,
    hooks: &Hooks,
    tool: Option<&ToolSpec>,
    call: &mut Progress,
) -> Result<Option<End>, ToolError> {
    let Some(mut result) = call.result.take() else { return Ok(None) };
    let completed = CompletedCall::new(call.call.clone(), result.clone());
    let mask = chain.harness.mask();
    if let Some(replacement) = chain.first_override(&hooks.after_tool, &completed).await? {
        result = mask.result(replacement);
    }
    // The reason why a call did not run is no output of its tool.
    for guardrail in tool.iter().filter(|_| !call.withheld).flat_map(|tool| &tool.output_guardrails) {
        let (content, is_error) = match &result {
            ToolResult::Value(value) => (value.clone(), false),
            ToolResult::Error(message) => (Value::String(message.clone()), true),
        };
        match judge(chain, guardrail, &content).await? {
            Judgement::Passed => {}
            Judgement::Replaced(Value::String(message)) if is_error => {
                result = ToolResult::Error(mask.text(&message))
            }
            Judgement::Replaced(value) => result = ToolResult::Value(mask.value(value)),
            Judgement::Refused(reason) => return Ok(refuse(call, guardrail, Scope::ToolOutput, reason)),
        }
    }
    call.result = Some(result);
    Ok(None)
}

fn decode(tool: Option<&ToolSpec>, call: &mut Progress) -> Result<(), ToolError> {
    if let Some(tool) = tool {
        call.call.arguments = decode_arguments(tool, call.call.arguments.clone(), call.decoded)?;
        call.decoded = true;
    }
    Ok(())
}

/// Records a refusal in the call, and gives the end of the run if it is one.
fn refuse(call: &mut Progress, guardrail: &GuardrailSpec, scope: Scope, reason: String) -> Option<End> {
    let action = guardrail.otherwise(scope);
    if action == OnFail::AskHuman {
        call.review = Some(call.review.take().into_iter().chain([reason]).collect::<Vec<_>>().join(" "));
        return None;
    }
    let what = if scope == Scope::ToolInput { "call" } else { "result" };
    call.result = Some(ToolResult::Error(format!("The {what} was refused. {reason}")));
    if action != OnFail::Retry {
        return Some(End { kind: EndKind::Refused, reason, guardrail: guardrail.name.clone(), text: None });
    }
    let key = format!("{what}/{}/{}", call.call.name, guardrail.name);
    call.refusal = Some(Refusal {
        key,
        guardrail: guardrail.name.clone(),
        reason,
        max_retries: guardrail.max_retries(),
    });
    None
}
