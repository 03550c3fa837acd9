//! Callbacks.
//!
//! The server gives a callback's task few inputs and reads none of its output. Here the task gets
//! the record and returns it, changed or not, and the later steps read that.

use conductor_ai::__runtime::{Position, tool_spec};
use serde_json::{Value, json};

use super::chain::Chain;
use super::compiled::{Compiled, Surprise};
use super::conversation::accumulated;
use super::script::Script;
use crate::deploy::workflow::{Step, at};

pub(super) fn add(
    chain: &mut Chain<'_>,
    compiled: &mut Compiled,
    position: Position,
) -> Result<(), Surprise> {
    if chain.agent.has_task_at(position) {
        let guardrails = chain.agent.tools.iter().flat_map(|tool| tool_spec(tool).guardrail_keys(position));
        let step = task(chain, compiled, position)?
            .with_inputs(json!({"guardrails": guardrails.collect::<Vec<_>>(), "catalog": chain.catalog}));
        chain.record = step.at("output.record");
        chain.steps.push(step);
    }
    Ok(())
}

/// The server's own step for this is not given the state, and its text would not stay text.
pub(super) fn instructions(run: &mut Chain<'_>) {
    if run.agent.computed_instructions.is_some() {
        let step = run.for_worker(Step::new("SIMPLE", run.reference("instructions"), Value::Null));
        run.record = step.at("output.record");
        run.steps.push(Step { name: run.agent.instructions_task(), ..step });
    }
}

/// Gives the expression for the messages to send: the hook's, or else the conversation's.
pub(super) fn before_model(turn: &mut Chain<'_>, compiled: &mut Compiled) -> Result<String, Surprise> {
    let messages = accumulated(turn, "messages");
    if !turn.agent.has_task_at(Position::BeforeModel) {
        return Ok(messages);
    }
    let step = task(turn, compiled, Position::BeforeModel)?
        .with_inputs(json!({"record": "", "log": accumulated(turn, "log")}));
    let inputs = json!({"record": step.at("output.messages"), "result": {"messages": messages}});
    turn.steps.push(step);
    let request = turn.inline("request", Script::new(include_str!("js/request.js")), inputs);
    Ok(at(&request, &format!("{}.result.messages", at(&request, "output.result.side"))))
}

fn task(chain: &Chain<'_>, compiled: &mut Compiled, position: Position) -> Result<Step, Surprise> {
    if chain.agent.team.is_some() {
        let step = Step::new("SIMPLE", chain.reference(position.name()), Value::Null);
        return Ok(chain.for_worker(Step { name: chain.agent.hook_task(position), ..step }));
    }
    let mut step = compiled.take(position.name(), "SIMPLE")?;
    step.inputs.retain(|input, _| ["agent_name", "callback_position"].contains(&input.as_str()));
    Ok(chain.for_worker(step))
}
