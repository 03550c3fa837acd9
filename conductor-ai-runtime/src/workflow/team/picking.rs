//! Who speaks next, in a team whose members take turns. Each way gives a sealed `Choice`.

use conductor_ai::__runtime::{
    Question, Route, Team, Tuning, agent_spec, model_chain, model_task, router_task,
};
use conductor_ai::{Agent, Strategy};
use serde_json::{Value, json};

use super::member::asking;
use crate::protocol::FORMAT;
use crate::protocol::payload::output;
use crate::protocol::prompts::{ROUTER_MAX_TOKENS, router_instructions};
use crate::protocol::step::{Part, Step};
use crate::workflow::chain::Chain;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::model::{Conversation, ModelCall};
use crate::workflow::script::script;
use crate::workflow::task::Kind;
use crate::workflow::turns::{List, accumulated};

fn names(team: &Team) -> Vec<&str> {
    team.members.iter().map(Agent::name).collect()
}

/// Adds the steps that pick at the start of a turn.
pub(super) fn add_before_turn(turn: &mut Chain<'_>, team: &Team) -> Expr {
    match &team.strategy {
        Strategy::Handoff | Strategy::Router(_) => by_router(turn, team),
        Strategy::Manual(_) => by_person(turn, team),
        // A swarm has picked at the end of the turn before, which the opening step stands for in a leg.
        Strategy::Swarm(..) => {
            let (check, pickers) = (turn.name(Step::HandoffCheck), turn.name(Step::Open).input("pickers"));
            StepRef::named_by(&pickers.field(check.at("taskType"))).returned("choice")
        }
        strategy => in_turn(turn, team, matches!(strategy, Strategy::Random(_))),
    }
}

fn in_turn(turn: &mut Chain<'_>, team: &Team, is_random: bool) -> Expr {
    let names = names(team);
    let followers = |from: &&str| names.iter().filter(|to| team.permits(from, to)).collect::<Vec<_>>();
    let config = json!({"names": names, "followers": names.iter().map(followers).collect::<Vec<_>>(), "isRandom": is_random});
    turn.seal(turn.name(Step::Pick), script!("pick_in_turn", config), json!({"context": turn.context}))
}

fn by_person(turn: &mut Chain<'_>, team: &Team) -> Expr {
    let (pick, names) = (turn.name(Step::Pick), names(team));
    let shown = show_transcript(turn, Some(&names));
    let inputs = json!({
        "conversation": shown.returned("text"),
        "wait": shown.returned("wait"),
        "response_schema": {"type": "object", "required": ["selected"], "properties": {"selected": {"type": "string", "enum": names}}},
    });
    let human = turn.push(turn.for_person(pick.part(Part::Human), inputs));
    let inputs = json!({"output": human.output(), "failure": turn.on_deadline().map(|_| human.at("reasonForIncompletion"))});
    turn.seal(pick, script!("pick_selected", json!({"names": names})), inputs)
}

fn by_router(turn: &mut Chain<'_>, team: &Team) -> Expr {
    let agent = turn.agent;
    let function = team.tasks(&agent.name).into_iter().find(|task| task.question == Question::Router);
    let (said, max_tokens) = match function {
        Some(function) => {
            let task = turn.for_worker(
                turn.name(Step::RouterFunction),
                Kind::Worker { task: function.name },
                FORMAT,
            );
            (
                Some(json!(
                    turn.push(task.with(json!({"transcript": accumulated(turn, List::Transcript)}))).output()
                )),
                None,
            )
        }
        None => (ask_model(turn, team), Some(ROUTER_MAX_TOKENS)),
    };
    let script = script!("pick_routed", json!({"names": names(team), "maxTokens": max_tokens}));
    turn.seal(turn.name(Step::Pick), script, json!({"said": said}))
}

/// Asks the router's model, or else the team's, which `build()` has made sure of. Gives what it says.
fn ask_model(turn: &mut Chain<'_>, team: &Team) -> Option<Value> {
    let agent = turn.agent;
    let (model, task, instructions) = match team.route() {
        Some(Route::Model { model, instructions }) => (model, router_task(&agent.name), instructions),
        _ => (agent.model.as_ref()?, model_task(&agent.name), &agent.instructions),
    };
    let mut tuning = Tuning::default();
    // A reasoning model refuses any temperature, and only the server knows to leave it out.
    tuning.temperature = (!model_chain(model)[0].is_hosted).then_some(0.0);
    let members =
        team.members.iter().map(|member| (member.name(), agent_spec(member).description.as_deref()));
    let conversation = Conversation::Question {
        instructions: router_instructions(instructions, &agent.name, members),
        text: show_transcript(turn, None).returned("text"),
    };
    let call = ModelCall { model, task, max_tokens: ROUTER_MAX_TOKENS, tuning, conversation, context: None };
    Some(call.steps(turn, turn.name(Step::RouterModel)).add_to(&mut turn.tasks))
}

fn show_transcript(turn: &mut Chain<'_>, to_pick_from: Option<&[&str]>) -> StepRef {
    let script = script!("show_transcript", json!({"agents": to_pick_from}));
    turn.script(
        turn.name(Step::ShowTranscript),
        script,
        json!({"transcript": accumulated(turn, List::Transcript)}),
    )
}

/// Adds the steps with which a swarm picks, after the step that has ended a turn. Gives whether
/// another turn follows.
pub(super) fn add_handoffs(turn: &mut Chain<'_>, team: &Team, settle: &StepRef) -> Expr {
    let (mut rules, mut targets) = (Vec::new(), Vec::new());
    for task in team.tasks(&turn.agent.name) {
        if let Question::Handoff(target) = task.question {
            rules.push(asking(turn, turn.name(Step::Rule(rules.len())), task.name));
            targets.push(target);
        }
    }
    let verdicts: Vec<Expr> = rules.iter().map(|rule| rule.name.output().field(output::HANDOFF)).collect();
    if !rules.is_empty() {
        turn.when_equal(turn.name(Step::Rules), &settle.returned("hasTransferred"), &false, rules);
    }
    let script = script!("handoff_check", json!({"names": names(team), "targets": targets}));
    let inputs = json!({"record": turn.record, "hasTurnsLeft": settle.returned("again"), "rules": verdicts});
    turn.script(turn.name(Step::HandoffCheck), script, inputs).returned("again")
}
