//! The loop of an agent that calls its own model and tools.

mod approval;
mod calls;
mod compaction;
mod conversation;
mod discovery;
mod hand_over;
mod on_demand;
mod routes;
mod shortcut;

use conductor_ai::__runtime::{Position, Scope};
use conductor_ai::Model;
use serde_json::{Value, json};

pub(super) use self::calls::add as add_calls;
use self::conversation::gives_output;
pub(super) use self::conversation::{open, repeat, resume};
pub(super) use self::discovery::{add as add_discovery, known_tools, resume as resume_discovery};
pub(super) use self::hand_over::add as hand_over;
use self::shortcut::Routing;
use super::chain::Chain;
use super::expr::{Expr, StepRef};
use super::model::{Conversation, ModelCall};
use super::script::script;
use super::task::Task;
use super::{copies, ending, guardrails, hooks, legs, turns};
use crate::protocol::model_call::{OfferedTool, with_settings};
use crate::protocol::payload::{fork, output};
use crate::protocol::sealed::literal;
use crate::protocol::step::{Part, Step};

/// Adds the loop and the run's exit. Gives the step that has written the run's output, if one has.
pub(super) fn add(run: &mut Chain<'_>, model: &Model) -> Option<StepRef> {
    hooks::add_instructions(run);
    add_discovery(run);
    let turn = open(run);
    if run.is_fork {
        add_forked_turn(run, turn);
    } else {
        add_loop(run, turn, model);
    }

    let mut last = run.name(Step::Settle);
    // A conversation may be due for compaction before its first turn.
    if run.agent.compacts_above().is_some() && !run.agent.has_hosted_model() && !run.is_fork {
        let (repeated, next) = (Vec::from_iter(run.tasks.pop()), run.name(Step::Open).returned("next"));
        run.when_equal(run.name(Step::Loop).part(Part::Gate), &next, &"turn", repeated);
        last = turns::latest_step(run);
    }
    let exit = run.name(Step::Exit);
    let cases = [("ended", ending::exit(run, &exit)), ("leg", go_on(run, &last, model))];
    run.choose(exit, &last.returned("next"), cases.map(|(case, tasks)| (case.to_owned(), tasks)).into());

    let last = StepRef::named_by(&last.returned("last"));
    (run.record, run.context) = (last.returned("record"), last.returned("context"));
    gives_output(run.agent).then_some(last)
}

/// The steps in which `run` goes on in legs after the step `last`, up to its exit.
fn go_on(run: &Chain<'_>, last: &StepRef, model: &Model) -> Vec<Task> {
    let mut leg = run.leg();
    resume_discovery(&mut leg, run);
    let log = compaction::add(&mut leg, model);
    let turn = resume(&mut leg, &log);
    add_loop(&mut leg, turn, model);
    hand_over(&mut leg, &run.name(Step::Settle), None);

    let mut case = run.branch();
    hand_over(&mut case, last, None);
    let relay = case.push(legs::relay(run, leg));
    (case.record, case.context) = (relay.returned("record"), relay.returned("context"));
    ending::exit_if_ended(&mut case, relay.part(Part::Exit));
    if gives_output(run.agent) {
        ending::write_output(&mut case);
    }
    case.tasks
}

fn add_loop<'a>(run: &mut Chain<'a>, mut turn: Chain<'a>, model: &Model) {
    let (mut full, routing) = if run.agent.has_hosted_model() {
        ask_worker(&mut turn, model)
    } else {
        ask_server(&mut turn, model)
    };
    hooks::add(&mut full, Position::AfterModel);
    guardrails::add(&mut full, Scope::AgentOutput);
    let with_results = add_calls(&mut full);
    let told = shortcut::add(&mut turn, full, &routing);
    repeat(run, turn, with_results.as_ref(), told);
}

/// A loop of one turn, whose reply is given. The run then goes on in legs, as any other does.
fn add_forked_turn<'a>(run: &mut Chain<'a>, mut turn: Chain<'a>) {
    turn.record = Expr::of_run("input").field(fork::REPLY);
    let with_results = add_calls(&mut turn);
    repeat(run, turn, with_results.as_ref(), Value::Null);
}

/// Adds a hosted model's step, and gives the chain for a full turn, which has the reply as its record.
fn ask_worker<'a>(turn: &mut Chain<'a>, model: &Model) -> (Chain<'a>, Routing) {
    let conversation =
        Conversation::Sealed { latest: turns::latest_step(turn), shortcuts: shortcut::available(turn.agent) };
    let call = ModelCall::of(turn.agent, model, conversation, &turn.context);
    let step = turn.push(call.steps(turn, turn.name(Step::Model)).first);
    turn.hold_context(&step);
    turn.record = step.output().field(output::RECORD);
    (turn.branch(), Routing::ByWorker(step))
}

/// The same for the server's model. Only a full turn recovers from its failure.
fn ask_server<'a>(turn: &mut Chain<'a>, model: &Model) -> (Chain<'a>, Routing) {
    let (agent, discovered) = (turn.agent, discovery::offered(turn, "tools"));
    let models = agent.own_models().enumerate().filter(|_| !agent.tools.is_empty());
    let tools = models.map(|(position, model)| match &discovered {
        Some(lists) => json!(lists.index(position)),
        None => offered(&known_tools(agent, &model.name)),
    });
    let known: Vec<Value> = tools.collect();
    let conversation = conversation::rendered(turn, on_demand::offered(turn, &known));
    on_demand::add(turn, &known);
    let mut call = ModelCall::of(agent, model, conversation, &turn.context);
    if discovered.is_none() && !agent.tools.is_empty() {
        call.tuning.temperature.get_or_insert(0.0);
    }
    let steps = call.steps(turn, turn.name(Step::Model));
    turn.tasks.extend(steps.budget);
    let step = turn.push(steps.first);

    let mut full = turn.branch();
    full.tasks.extend(steps.recovery);
    let config = json!({"maxTokens": agent.max_tokens(), "maxBytes": copies::limits(agent)});
    let (name, script) = (full.name(Step::Reply), script!("reply", config));
    full.admit(name.clone(), script, json!({"said": steps.said, "context": full.context}));
    full.hold_context(&name);
    (full, Routing::ByScript(step))
}

fn offered(tools: &[OfferedTool]) -> Value {
    literal(tools.iter().map(with_settings).collect())
}
