//! Shortcuts through the two commonest turns.
//!
//! The server looks at a join on a timer, and writes each step to its database several times. So one
//! switch reads the model's reply, and passes by the turn's other steps when they have nothing to do:
//!
//! - A lone call to a hosted tool goes straight to a step that stands ready for that tool.
//! - An answer that no guardrail judges needs no step at all.

use conductor_ai::__runtime::{AgentSpec, Position, ToolKind, ToolSpec, tool_spec};
use serde_json::{Value, json};

use crate::protocol::FIRST_FORMAT;
use crate::protocol::payload::output;
use crate::protocol::step::{Step, lone_call};
use crate::workflow::chain::Chain;
use crate::workflow::expr::StepRef;
use crate::workflow::script::script;
use crate::workflow::task::{Kind, Selector, Task};

/// The server copies each ready step into several records of every turn.
const MAX_READY_STEPS: usize = 32;
const ANSWER: &str = "answer";
/// What the switch says when no shortcut applies.
pub(super) const FULL_TURN: &str = "none";

/// Adds the steps of the `full` turn, behind the shortcuts if there are any. Gives what the turn's
/// last step needs to know of those.
pub(super) fn add<'a>(turn: &mut Chain<'a>, full: Chain<'a>, model: &StepRef) -> Option<Value> {
    let agent = turn.agent;
    let tools = agent.tools.iter().map(tool_spec).filter(|tool| needs_no_other_step(agent, tool));
    let ready: Vec<_> =
        tools.take(MAX_READY_STEPS).enumerate().map(|(index, tool)| (tool, lone_call(index))).collect();
    turn.record = full.record;
    if ready.is_empty() {
        turn.tasks.extend(full.tasks);
        turn.context = full.context;
        return None;
    }

    let config = json!({
        "ready": ready.iter().map(|(tool, step)| (&tool.name, step)).collect::<Vec<_>>(),
        "answer": if agent.output_guardrails.is_empty() { ANSWER } else { FULL_TURN },
        "full": FULL_TURN,
        "maxTokens": agent.max_tokens(),
    });
    let calls =
        ready.into_iter().map(|(tool, step)| (step.clone(), vec![ready_step(turn, tool, step, model)]));
    let cases = calls.chain([(ANSWER.to_owned(), Vec::new())]).collect();
    let kind =
        Kind::Switch { selector: Selector::Script(script!("shortcut", config)), cases, default: full.tasks };
    let inputs = json!({"output": model.output(), "context": turn.context});
    let switch = turn.push(Task::new(turn.name(Step::Shortcut), kind, inputs));
    turn.hold_context(&switch);

    let taken = switch.selected_case();
    let outcome = StepRef::named_by(&taken).output().field(output::OUTCOME);
    Some(json!({"taken": taken, "output": model.output(), "outcome": outcome}))
}

fn ready_step(turn: &Chain<'_>, tool: &ToolSpec, step: String, model: &StepRef) -> Task {
    let inputs = json!({
        "credentials": turn.agent.credentials_of(tool),
        "arguments": model.output().field("toolCalls[0].inputParameters"),
    });
    turn.for_worker(StepRef::new(step), Kind::LoneCall { tool: tool.name.clone() }, FIRST_FORMAT).with(inputs)
}

fn needs_no_other_step(agent: &AgentSpec, tool: &ToolSpec) -> bool {
    let sees_call = |position| agent.hooks.has(position) || !tool.guardrails_at(position).is_empty();
    tool.is_hosted()
        && !matches!(tool.kind, ToolKind::Mcp(_))
        && !tool.approval_required
        && ![Position::AfterModel, Position::BeforeTool, Position::AfterTool].into_iter().any(sees_call)
}
