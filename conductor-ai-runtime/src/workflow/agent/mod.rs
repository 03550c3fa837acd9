//! The loop of an agent that calls its own model and tools.

mod approval;
mod calls;
mod conversation;
mod discovery;
mod routes;
mod shortcut;

use conductor_ai::__runtime::{Position, Scope};
use conductor_ai::Model;
use serde_json::{Value, json};

pub(super) use self::calls::add as add_calls;
pub(super) use self::conversation::{Done, open, settle};
pub(super) use self::discovery::{add as add_discovery, known_tools};
use self::shortcut::Routing;
use super::chain::Chain;
use super::expr::Expr;
use super::model::{self, ModelCall};
use super::script::script;
use super::{guardrails, hooks, turns};
use crate::protocol::model_call::OfferedTool;
use crate::protocol::payload::output;
use crate::protocol::sealed::literal;
use crate::protocol::step::Step;

pub(super) fn add(run: &mut Chain<'_>, model: &Model) {
    hooks::add_instructions(run);
    let discovered = add_discovery(run);
    let mut turn = open(run);

    let (mut full, routing) = if run.agent.has_hosted_model() {
        ask_worker(&mut turn, model)
    } else {
        ask_server(&mut turn, model, discovered.as_ref())
    };
    hooks::add(&mut full, Position::AfterModel);
    guardrails::add(&mut full, Scope::AgentOutput);
    let with_results = add_calls(&mut full);
    let (shortcut, reply) = shortcut::add(&mut turn, full, &routing).unzip();

    let reply = reply.filter(|reply| *reply != turn.record);
    let again = settle(&mut turn, &Done { with_results, shortcut, reply });
    turns::repeat(run, turn, &again, None);
}

/// Adds a hosted model's step, and gives the chain for a full turn, which has the reply as its record.
fn ask_worker<'a>(turn: &mut Chain<'a>, model: &Model) -> (Chain<'a>, Routing) {
    let conversation = conversation::sealed(turn, shortcut::available(turn.agent));
    let call = ModelCall::of(turn.agent, model, conversation, &turn.context);
    let step = turn.push(call.steps(turn.agent, turn.name(Step::Model)).first);
    turn.hold_context(&step);
    turn.record = step.output().field(output::RECORD);
    (turn.branch(), Routing::ByWorker(step))
}

/// The same for the server's model. Only a full turn recovers from its failure.
fn ask_server<'a>(turn: &mut Chain<'a>, model: &Model, discovered: Option<&Expr>) -> (Chain<'a>, Routing) {
    let agent = turn.agent;
    let models = agent.own_models().enumerate().filter(|_| !agent.tools.is_empty());
    let tools = models.map(|(position, model)| match discovered {
        Some(lists) => json!(lists.index(position)),
        None => offered(&known_tools(agent, &model.name)),
    });
    let conversation = conversation::rendered(turn, tools.collect());
    let mut call = ModelCall::of(agent, model, conversation, &turn.context);
    if discovered.is_none() && !agent.tools.is_empty() {
        call.tuning.temperature.get_or_insert(0.0);
    }
    let steps = call.steps(agent, turn.name(Step::Model));
    let step = turn.push(steps.first);

    let mut full = turn.branch();
    full.tasks.extend(steps.recovery);
    let (name, script) = (full.name(Step::Reply), script!("reply", json!({"maxTokens": agent.max_tokens()})));
    full.admit(name.clone(), script, json!({"said": steps.said, "context": full.context}));
    full.hold_context(&name);
    (full, Routing::ByScript(step))
}

fn offered(tools: &[OfferedTool]) -> Value {
    let with_settings = |mut tool: Value| {
        if let (Value::Object(tool), Value::Object(settings)) = (&mut tool, model::tool_settings()) {
            tool.extend(settings);
        }
        tool
    };
    literal(tools.iter().map(|tool| with_settings(json!(tool))).collect())
}
