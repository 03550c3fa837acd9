//! The events of a flow's closures, questions and sleeps. Its agents and its calls have their own.

use std::time::Duration;

use conductor_ai::__runtime::FlowRequest;
use conductor_ai::{CompletedCall, ToolResult};

use super::Event;
use crate::journal::{Awaited, Entry, Fact, Id, Order, Output, Task};
use crate::machine::Run;

const ABANDONED: &str = "The flow has gone on without it.";

pub(super) fn step_id(step: Id) -> String {
    format!("step_{step}")
}

/// The `entry` is about the `agent` of this name, and has yet to be applied.
pub(super) fn of(run: &Run, entry: &Entry, agent: String) -> Option<Vec<Event>> {
    let name_of = |order: usize| Some(run.agents.get(&entry.agent)?.step_name(order)?.to_owned());
    let event = match &entry.fact {
        Fact::Began(Task::Step(order)) => {
            Event::StepBegan { agent, id: step_id(run.length), name: name_of(*order)? }
        }
        Fact::Finished { step, output: Output::Returned(result, _) } => {
            let Task::Step(order) = run.steps.get(step)?.task else { return None };
            Event::StepEnded { agent, id: step_id(*step), name: name_of(order)?, result: result.clone() }
        }
        // A front end shows a question as it does a human tool's.
        Fact::Began(Task::Wait(Awaited::Input(order))) => {
            Event::ToolCall { agent, call: run.question_as_call(entry.agent, *order)? }
        }
        Fact::Settled { order, result } => {
            let is_first = !run.agents.get(&entry.agent)?.flow.results.contains_key(order);
            let call = run.question_as_call(entry.agent, *order).filter(|_| is_first)?;
            let result = result.clone().map_or_else(|end| ToolResult::Error(end.reason), ToolResult::Value);
            Event::ToolResult { agent, call: CompletedCall::new(call, result) }
        }
        Fact::Finished { output: Output::Flowed(stride), .. } => {
            let sleeping = |order: &Order| {
                let FlowRequest::Sleep(millis) = order.request else { return None };
                Some(Event::Sleeping { agent: agent.clone(), duration: Duration::from_millis(millis) })
            };
            let abandoned = |order: &usize| {
                let (step, agent) = (run.agents.get(&entry.agent)?.flow.at_work_on(*order)?, agent.clone());
                let result = ToolResult::Error(ABANDONED.to_owned());
                Some(match run.question_as_call(entry.agent, *order) {
                    Some(call) => Event::ToolResult { agent, call: CompletedCall::new(call, result) },
                    None => Event::StepEnded { agent, id: step_id(step), name: name_of(*order)?, result },
                })
            };
            let ended = stride.dropped.iter().filter_map(abandoned);
            return Some(ended.chain(stride.placed.iter().filter_map(sleeping)).collect());
        }
        _ => return None,
    };
    Some(vec![event])
}
