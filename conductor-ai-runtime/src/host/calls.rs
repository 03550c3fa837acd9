//! The checks around a tool's call: the hooks, and then the tool's guardrails.

use std::borrow::Cow;
use std::collections::BTreeSet;

use conductor_ai::__runtime::{GuardrailSpec, Hooks, Scope, ToolSpec, narrowed};
use conductor_ai::{CallOverride, CompletedCall, OnFail, ToolContext, ToolError, ToolResult};
use serde_json::Value;

use super::arguments::decode_arguments;
use super::chain::Chain;
use super::failure::for_model;
use super::guardrail::{Judgement, judge};
use super::harness::blame;
use crate::protocol::record::{End, EndKind, Progress, Refusal};

/// Gives an error to a call that could not run even if a person approved it, and asks `approval_when` of any other.
pub(crate) async fn prepare_approval(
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

pub(crate) async fn before(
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

pub(crate) async fn review_result(
    chain: &Chain<'_>,
    hooks: &Hooks,
    tool: Option<&ToolSpec>,
    call: &mut Progress,
) -> Result<Option<End>, ToolError> {
    let Some(result) = call.result.take() else { return Ok(None) };
    let (completed, mask) = (CompletedCall::new(call.call.clone(), result), chain.harness.mask());
    let replacement = chain.first_override(&hooks.after_tool, &completed).await?;
    let mut result = replacement.map_or(completed.result, |replacement| mask.result(replacement));
    // The reason why a call did not run is no output of its tool.
    for guardrail in tool.iter().filter(|_| !call.withheld).flat_map(|tool| &tool.output_guardrails) {
        let (content, is_error) = match &result {
            ToolResult::Value(value) => (Cow::Borrowed(value), false),
            ToolResult::Error(message) => (Cow::Owned(Value::String(message.clone())), true),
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
