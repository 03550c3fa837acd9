//! Checks what a flow's function has done, before that is stored.

use conductor_ai::__runtime::{AgentSpec, FlowRequest, MAX_ARGUMENT_DEPTH, is_too_deep, origin_of};
use conductor_ai::{Agent, FlowError, ToolDef};
use serde_json::json;

use crate::Outcome;
use crate::journal::{End, Id, Order, Stride};
use crate::json_length;
use crate::machine::{AgentRun, Env, Program, Run};
use crate::protocol::limits::{MAX_ERROR_CHARS, MAX_PROMPT_BYTES};

/// Why a function has made no stride.
pub(super) enum Stall {
    /// The whole run stops until its code is mended.
    Broken(String),
    /// With the order whose message or answer it could not read.
    Failed(End, Option<usize>),
}

/// Checks the orders of the `stride`, and adds the flow's program if they need what the run began without.
pub(super) fn complete(
    stride: &mut Stride,
    agent: &AgentRun,
    spec: &AgentSpec,
    env: Env<'_>,
) -> Result<(), Stall> {
    let mut is_lacking = false;
    for order in &stride.placed {
        check_size(order).map_err(|problem| failed(format!("{} {problem}", order.name())))?;
        is_lacking |= !is_pinned(order, agent, spec, env).map_err(Stall::Broken)?;
    }
    stride.program = is_lacking.then(|| json!(Program::of(spec)));
    Ok(())
}

/// Whether the run has the agent or the tool that the `order` names. It is an error if the code has none.
fn is_pinned(order: &Order, agent: &AgentRun, spec: &AgentSpec, env: Env<'_>) -> Result<bool, String> {
    let (pinned, discovered) =
        (agent.program(env.program), || agent.discovered.iter().flatten().map(|found| &*found.name));
    let (name, known, remedy, is_pinned): (_, Vec<&str>, _, _) = match &order.request {
        FlowRequest::Agent { name, .. } => {
            let is_pinned = pinned.is_some_and(|own| own.members().iter().any(|used| used.name == *name));
            (name, spec.used.iter().map(Agent::name).collect(), "uses", is_pinned)
        }
        FlowRequest::Call { name, .. } if !discovered().any(|found| found == name) => {
            let is_pinned = pinned.is_some_and(|own| own.tool(name).is_some());
            (name, spec.tools.iter().map(ToolDef::name).chain(discovered()).collect(), "tool", is_pinned)
        }
        _ => return Ok(true),
    };
    if known.contains(&&**name) {
        Ok(is_pinned)
    } else {
        Err(format!("it has no `{name}`, but {known:?}; add that with `{remedy}`"))
    }
}

fn check_size(order: &Order) -> Result<(), String> {
    let bytes = match &order.request {
        FlowRequest::Call { arguments, .. } if is_too_deep(arguments, MAX_ARGUMENT_DEPTH) => {
            return Err(format!("has arguments that are nested more than {MAX_ARGUMENT_DEPTH} levels deep"));
        }
        FlowRequest::Call { arguments, .. } => json_length(arguments),
        FlowRequest::Agent { prompt: text, .. }
        | FlowRequest::Ask { question: text, .. }
        | FlowRequest::Step(text) => text.len(),
        _ => 0,
    };
    if bytes > MAX_PROMPT_BYTES { Err(too_large(bytes)) } else { Ok(()) }
}

fn too_large(bytes: usize) -> String {
    format!("has {bytes} bytes, and the limit is {MAX_PROMPT_BYTES}; pass on less, such as where the data is")
}

fn failed(reason: String) -> Stall {
    Stall::Failed(End::new(Outcome::Failed, reason), None)
}

/// An error that a retry may undo is no ending, and the stride that has led to it is not stored.
pub(super) fn ending_of(
    run: &Run,
    id: Id,
    returned: Option<Result<String, FlowError>>,
) -> Result<Option<Result<String, End>>, Stall> {
    let error = match returned {
        Some(Err(error)) => error,
        Some(Ok(answer)) if answer.len() > MAX_PROMPT_BYTES => {
            return Err(failed(format!("the answer {}", too_large(answer.len()))));
        }
        answer => return Ok(answer.and_then(Result::ok).map(Ok)),
    };
    let reason: String = error.to_string().chars().take(MAX_ERROR_CHARS).collect();
    let (flow, outcome) =
        (&run.agents[&id].flow, if error.is_timeout() { Outcome::TimedOut } else { Outcome::Failed });
    let Some(order) = origin_of(&error) else {
        return if error.is_timeout() {
            Ok(Some(Err(End::new(outcome, reason))))
        } else {
            Err(failed(reason))
        };
    };
    let cause = flow.results.get(&order).and_then(|result| result.as_ref().err());
    let mut end = End { reason, ..cause.cloned().unwrap_or_else(|| End::new(outcome, "")) };
    if end.outcome != Outcome::Failed && run.agent_set_aside(id, order).is_none() {
        return Ok(Some(Err(end)));
    }
    if !flow.may_take_back(order) {
        end.reason.push_str(" (the flow has gone on since, so a retry does not take that step again)");
    }
    Err(Stall::Failed(end, cause.is_none().then_some(order)))
}
