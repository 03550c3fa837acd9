//! Shortcuts through the two commonest turns.
//!
//! The server looks at a join on a timer, and writes each step to its database several times. So one
//! switch follows the model's reply, and passes by the turn's other steps when they have nothing to do:
//!
//! - A lone call to a hosted tool goes straight to a step that stands ready for that tool.
//! - An answer that no guardrail judges needs no step at all.
//! - Nor does a pass that has no reply, since it has compacted the conversation or found it too long.

use conductor_ai::__runtime::{AgentSpec, Position, ToolKind, ToolSpec, tool_spec};
use serde_json::{Value, json};

use crate::protocol::limits::REPLY_ROOM;
use crate::protocol::model_call::{AGAIN, ANSWER, FULL_TURN, Shortcuts, TOO_LONG};
use crate::protocol::payload::output;
use crate::protocol::step::{Step, lone_call};
use crate::protocol::{FIRST_FORMAT, FORMAT};
use crate::workflow::chain::Chain;
use crate::workflow::expr::StepRef;
use crate::workflow::script::script;
use crate::workflow::task::{Kind, Selector, Task};

/// The server copies each ready step into several records of every turn.
const MAX_READY_STEPS: usize = 32;

/// Who reads the reply of this model's step, and chooses the case.
pub(super) enum Routing {
    ByScript(StepRef),
    /// The one that has called the model.
    ByWorker(StepRef),
}

fn ready_tools(agent: &AgentSpec) -> impl Iterator<Item = &ToolSpec> {
    agent.tools.iter().map(tool_spec).filter(|tool| needs_no_other_step(agent, tool)).take(MAX_READY_STEPS)
}

pub(super) fn available(agent: &AgentSpec) -> Shortcuts {
    Shortcuts {
        ready: ready_tools(agent).map(|tool| tool.name.clone()).collect(),
        has_answer: agent.output_guardrails.is_empty() && !agent.hooks.has(Position::AfterModel),
    }
}

impl Routing {
    /// What the turn's last step is told of the model's, whichever case is taken.
    fn told(&self, agent: &AgentSpec) -> Value {
        let compacts = agent.compacts_above().is_some();
        match self {
            Self::ByScript(model) => {
                json!({"tokens": compacts.then(|| model.output().field("promptTokens"))})
            }
            Self::ByWorker(model) => json!({
                "route": model.output().field(output::ROUTE),
                "part": model.at("taskId"),
                "position": model.output().field(output::ANSWERED).field("position"),
                "tokens": compacts.then(|| model.output().field(output::ANSWERED).field("usage.input")),
                "compaction": compacts.then(|| model.output().field(output::COMPACTED)),
            }),
        }
    }
}

/// Adds the steps of the `full` turn, behind the shortcuts if there are any. Gives what the turn's
/// last step needs to know of those and of the model's step.
pub(super) fn add<'a>(turn: &mut Chain<'a>, full: Chain<'a>, routing: &Routing) -> Value {
    let Shortcuts { ready, has_answer } = available(turn.agent);
    let (mut told, compacts) = (routing.told(turn.agent), turn.agent.compacts_above().is_some());
    turn.record = full.record;
    if full.tasks.is_empty() || (ready.is_empty() && !has_answer && !compacts) {
        turn.tasks.extend(full.tasks);
        turn.context = full.context;
        return told;
    }

    let (selector, inputs, reply) = match routing {
        Routing::ByScript(model) => {
            let config = json!({
                "ready": ready.iter().enumerate().map(|(index, tool)| (tool, lone_call(index))).collect::<Vec<_>>(),
                "answer": if has_answer { ANSWER } else { FULL_TURN },
                "full": FULL_TURN,
                "maxTokens": turn.agent.max_tokens(),
            });
            let reason = compacts.then(|| model.at("reasonForIncompletion"));
            let inputs = json!({"output": model.output(), "context": turn.context, "reason": reason});
            let script =
                if compacts { script!("shortcut_compacting", config) } else { script!("shortcut", config) };
            (Selector::Script(script), inputs, model.output())
        }
        Routing::ByWorker(model) => (
            Selector::Value,
            json!({"value": model.output().field(output::ROUTE)}),
            model.output().field(output::RECORD),
        ),
    };
    let calls = ready_tools(turn.agent)
        .enumerate()
        .map(|(index, tool)| (lone_call(index), vec![ready_step(turn, tool, index, routing)]));
    let empty = [ANSWER].into_iter().chain([AGAIN, TOO_LONG].into_iter().filter(|_| compacts));
    let cases = calls.chain(empty.map(|case| (case.to_owned(), Vec::new()))).collect();
    let kind = Kind::Switch { selector, cases, default: full.tasks };
    let switch = turn.push(Task::new(turn.name(Step::Shortcut), kind, inputs));
    let lone_call = StepRef::named_by(&switch.selected_case()).output();
    if matches!(routing, Routing::ByScript(_)) {
        turn.hold_context(&switch);
        told["route"] = json!(switch.selected_case());
        told["heldByLoneCall"] = json!(lone_call.field(output::HELD));
    }
    told["outcome"] = json!(lone_call.field(output::OUTCOME));
    told["reply"] = json!(Some(reply).filter(|reply| *reply != turn.record));
    told
}

fn ready_step(turn: &Chain<'_>, tool: &ToolSpec, index: usize, routing: &Routing) -> Task {
    let (format, call) = match routing {
        Routing::ByScript(model) => {
            let call = model.output().field("toolCalls[0]");
            (
                FIRST_FORMAT,
                json!({"arguments": call.field("inputParameters"), "id": call.field("taskReferenceName")}),
            )
        }
        Routing::ByWorker(model) => (FORMAT, json!({"record": model.output().field(output::RECORD)})),
    };
    let task =
        turn.for_worker(StepRef::new(lone_call(index)), Kind::LoneCall { tool: tool.name.clone() }, format);
    task.with(json!({"credentials": turn.agent.credentials_of(tool), "share": REPLY_ROOM})).with(call)
}

fn needs_no_other_step(agent: &AgentSpec, tool: &ToolSpec) -> bool {
    let sees_call = |position| agent.hooks.has(position) || !tool.guardrails_at(position).is_empty();
    tool.is_hosted()
        && !tool.is_pooled()
        && !matches!(tool.kind, ToolKind::Mcp(_))
        && !tool.may_need_approval()
        && !agent.metering.tool_calls
        && agent.until.is_none()
        && ![Position::AfterModel, Position::BeforeTool, Position::AfterTool].into_iter().any(sees_call)
}
