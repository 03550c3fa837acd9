//! Shortcuts through the two commonest turns.
//!
//! The server looks at a join on a timer, and writes each step to its database several times. So one
//! switch reads the model's reply, and passes by the turn's other steps when they have nothing to do:
//!
//! - A lone call to a hosted tool goes straight to a step that stands ready for that tool.
//! - An answer that no guardrail judges needs no step at all.
//!
//! Later steps then read the reply unsealed, so a reply that holds `${` takes no shortcut.

use conductor_ai::__runtime::{AgentSpec, MAX_ARGUMENT_DEPTH, Position, ToolKind, ToolSpec, tool_spec};
use serde_json::{Value, json};

use super::chain::Chain;
use super::script::Script;
use crate::deploy::register::REDELIVERIES;
use crate::deploy::workflow::{Step, at};
use crate::payload::{LONE_CALL, LONE_CALL_STEP, OUTCOME};

/// The server copies each ready step into several records of every turn.
const MAX_READY_STEPS: usize = 32;
const ANSWER: &str = "answer";

/// Adds the steps of the `full` turn, behind the shortcuts if there are any. Gives what the turn's
/// last step needs to know of those.
pub(super) fn add<'a>(turn: &mut Chain<'a>, full: Chain<'a>, llm: &Step) -> Option<Value> {
    let agent = turn.agent;
    let tools: Vec<_> = agent
        .tools
        .iter()
        .map(tool_spec)
        .filter(|tool| needs_no_other_step(agent, tool))
        .take(MAX_READY_STEPS)
        .collect();
    turn.record = full.record;
    if tools.is_empty() {
        turn.steps.extend(full.steps);
        turn.context = full.context;
        return None;
    }

    let ready = |(index, tool): (usize, &&ToolSpec)| {
        let reference = format!("{LONE_CALL_STEP}{index}");
        let inputs = json!({
            "record": null,
            "credentials": agent.credentials_of(tool),
            "arguments": llm.at("output.toolCalls[0].inputParameters"),
        });
        let step = turn
            .for_worker(Step::new("SIMPLE", reference.clone(), Value::Null))
            .with_inputs(inputs)
            .with("description", LONE_CALL)
            .with("optional", true)
            .with("retryCount", REDELIVERIES);
        (reference, vec![Step { name: tool.name.clone(), ..step }])
    };
    let cases = tools.iter().enumerate().map(ready).chain([(ANSWER.to_owned(), Vec::new())]).collect();
    let script = Script::new(include_str!("js/shortcut.js")).config(&json!({
        "tools": tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(),
        "prefix": LONE_CALL_STEP,
        "answer": if agent.output_guardrails.is_empty() { ANSWER } else { "none" },
        "maxDepth": MAX_ARGUMENT_DEPTH,
    }));
    let switch = Step::switch(turn.reference("shortcut"), &script.source())
        .with_inputs(json!({"output": llm.at("output"), "context": turn.context}));

    let taken = switch.at("output.selectedCase");
    let outcome = at(&taken, &format!("output.{OUTCOME}"));
    turn.context = switch.at("input.context");
    turn.steps.push(Step { decision_cases: cases, default_case: full.steps, ..switch });
    Some(json!({"taken": taken, "output": llm.at("output"), "outcome": outcome}))
}

fn needs_no_other_step(agent: &AgentSpec, tool: &ToolSpec) -> bool {
    let sees_call = |position| agent.hooks.has(position) || !tool.guardrails_at(position).is_empty();
    tool.is_hosted()
        && !matches!(tool.kind, ToolKind::Mcp(_))
        && !tool.approval_required
        && ![Position::AfterModel, Position::BeforeTool, Position::AfterTool].into_iter().any(sees_call)
}
