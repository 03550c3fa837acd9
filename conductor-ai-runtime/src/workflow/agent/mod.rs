//! The loop of an agent that calls its own model and tools.

mod approval;
mod calls;
mod conversation;
mod discovery;
mod routes;
mod shortcut;

use conductor_ai::__runtime::{Position, Scope};
use serde_json::{Value, json};

pub(super) use self::calls::add as add_calls;
pub(super) use self::conversation::{Done, open, settle};
pub(super) use self::discovery::{add as add_discovery, known_tools};
use super::chain::Chain;
use super::expr::StepRef;
use super::model::{self, ModelCall};
use super::script::script;
use super::{guardrails, hooks, turns};
use crate::protocol::sealed::literal;
use crate::protocol::step::Step;

pub(super) fn add(run: &mut Chain<'_>) {
    hooks::add_instructions(run);
    let discovered = add_discovery(run);
    let mut turn = open(run);

    let mut call = ModelCall::of(run.agent, conversation::request(&mut turn));
    if let Some(tools) = discovered {
        call.tools = Some(json!(tools));
    } else if !run.agent.tools.is_empty() {
        call.tools = Some(offered(known_tools(run.agent)));
        call.tuning.temperature.get_or_insert(0.0);
    }
    let model = turn.push(model::step(run.agent, run.name(Step::Model), call));

    let mut full = turn.branch();
    read_reply(&mut full, &model);
    hooks::add(&mut full, Position::AfterModel);
    guardrails::add(&mut full, Scope::AgentOutput);
    let with_results = add_calls(&mut full);
    let shortcut = shortcut::add(&mut turn, full, &model);

    let again = settle(&mut turn, &Done { with_results, shortcut });
    turns::repeat(run, turn, &again, None);
}

fn offered(tools: Vec<Value>) -> Value {
    let with_settings = |mut tool: Value| {
        if let (Value::Object(tool), Value::Object(settings)) = (&mut tool, model::tool_settings()) {
            tool.extend(settings);
        }
        tool
    };
    literal(tools.into_iter().map(with_settings).collect())
}

fn read_reply(turn: &mut Chain<'_>, model: &StepRef) {
    let script = script!("reply", json!({"maxTokens": turn.agent.max_tokens()}));
    let name = turn.name(Step::Reply);
    turn.admit(name.clone(), script, json!({"output": model.output(), "context": turn.context}));
    turn.hold_context(&name);
}
