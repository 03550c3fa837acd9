//! Teams whose members take turns, each with the transcript so far.

use conductor_ai::__runtime::{Question, Team};
use conductor_ai::{Model, Strategy};
use serde_json::{Value, json};

use super::member::{self, Member};
use super::picking;
use crate::protocol::limits::REPLY_ROOM;
use crate::protocol::payload::output;
use crate::protocol::prompts::summary_instructions;
use crate::protocol::step::{Part, Seat, Step};
use crate::workflow::chain::Chain;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::legs;
use crate::workflow::model::{Conversation, ModelCall};
use crate::workflow::script::{Script, script};
use crate::workflow::turns::{self, List, accumulated};

fn is_routed(team: &Team) -> bool {
    matches!(team.strategy, Strategy::Handoff | Strategy::Router(_))
}

fn is_swarm(team: &Team) -> bool {
    matches!(team.strategy, Strategy::Swarm(..))
}

/// How often the loop holds the transcript in each turn: for the member, and for whoever picks that.
fn copies(team: &Team) -> usize {
    if matches!(team.strategy, Strategy::Manual(_)) { 3 } else { 1 + usize::from(is_routed(team)) }
}

pub(super) fn add(run: &mut Chain<'_>, team: &Team) {
    let mut leg = run.leg();
    let first = turns::holding(&json!({"transcript": Expr::carried("transcript")}));
    let inputs = json!({"context": leg.context, "choice": Expr::carried("choice"), "result": first});
    add_loop(&mut leg, team, script!("resume_sealed"), inputs);
    add_loop(run, team, script!("open_team"), json!({"record": run.record}));
    let last = legs::go_on(run, leg);
    run.context = last.returned("context");

    let inputs: Value = ["transcript", "choice", "isWanted"]
        .map(|key| (key, json!(last.returned(key))))
        .into_iter()
        .collect();
    if let Some(model) = run.agent.model.as_ref().filter(|_| is_routed(team) || is_swarm(team)) {
        let summed_up = run.script(run.name(Step::SumUp), script!("sum_up"), inputs);
        add_summary(run, model, &summed_up);
    } else {
        run.record =
            run.script(run.name(Step::Close), script!("close_transcript"), inputs).returned("record");
    }
}

/// Adds the opening step, the turns of one execution, and the step that returns its `Carry`.
fn add_loop(run: &mut Chain<'_>, team: &Team, open: Script, mut inputs: Value) {
    if is_swarm(team) {
        inputs["pickers"] = json!({"null": run.name(Step::Open), "INLINE": run.name(Step::HandoffCheck)});
    }
    let mut turn = turns::open(run, open, inputs);
    let choice = picking::add_before_turn(&mut turn, team);
    let settle =
        add_turn(&mut turn, team, if is_routed(team) { Seat::Routed } else { Seat::InTurn }, &choice);
    let again = if is_swarm(team) {
        picking::add_handoffs(&mut turn, team, &settle)
    } else {
        settle.returned("again")
    };
    let termination = member::condition(&turn, team, &Question::Termination, turn.name(Step::Termination));
    let is_wanted = termination.map(|task| turn.push(task).output().field(output::SHOULD_CONTINUE));
    turns::repeat(
        run,
        turn,
        json!({"again": again, "isWanted": is_wanted, "hasRoom": settle.returned("hasRoom")}),
    );

    let mut config = legs::steps(run);
    // A member's own first steps hold it twice.
    config.insert("maxBytes".to_owned(), (REPLY_ROOM / copies(team).max(2)).into());
    let inputs = json!({
        "context": run.context,
        "transcript": accumulated(run, List::Transcript),
        "record": run.record,
        "choice": choice,
        "again": again,
        "isWanted": is_wanted,
        "execution": Expr::of_run("workflowId"),
    });
    run.script(run.name(Step::HandOver), script!("hand_over_team", config), inputs);
}

/// Adds the steps that run the member whom `choice` names, and gives the one that ends the turn.
fn add_turn(turn: &mut Chain<'_>, team: &Team, seat: Seat, choice: &Expr) -> StepRef {
    let name = turn.name(Step::Turn);
    let members = team.members.iter().enumerate();
    let members: Vec<Member<'_>> = members
        .map(|(index, agent)| Member::new(turn, agent, turn.name(Step::Member(seat, index, agent.name()))))
        .collect();
    let transcript = accumulated(turn, List::Transcript);

    let inputs = json!({"transcript": transcript, "context": turn.context, "choice": choice});
    let brief = turn.script(name.part(Part::Brief), script!("brief_turn", members), inputs);
    turn.hold_context(&brief);
    let cases =
        members.iter().map(|member| (member.name.to_owned(), vec![member.task(turn, &brief, &turn.context)]));
    turn.choose(turn.name(Step::Speakers), &brief.returned("speaker"), cases.collect());
    member::hear(turn, &name, &brief, members.iter().any(Member::is_foreign), Some(copies(team)));

    let inputs = json!({
        "record": turn.record,
        "context": turn.context,
        "packed": member::packed_of(&StepRef::named_by(&brief.returned("step"))),
        "choice": choice,
    });
    let config = json!({"maxTurns": turn.agent.max_turns(), "maxPasses": turn.resolved.turns_per_execution, "copies": copies(team)});
    let script = script!("settle_turn", config);
    let settle = turn.script(turn.name(Step::Settle), script, inputs);
    turn.context = settle.returned("context");
    settle
}

/// Has the team's model write the answer, unless `summed_up` has found that there is none.
fn add_summary(run: &mut Chain<'_>, model: &Model, summed_up: &StepRef) {
    let agent = run.agent;
    let conversation = Conversation::Question {
        instructions: summary_instructions(&agent.instructions),
        text: summed_up.returned("text"),
    };
    let (call, mut tasks) = (ModelCall::of(agent, model, conversation, &run.context), Vec::new());
    let said = call.steps(run, run.name(Step::FinalModel)).add_to(&mut tasks);
    let inputs = json!({"record": summed_up.returned("record"), "said": said});
    run.when_equal(summed_up.part(Part::Gate), &summed_up.returned("hasFinished"), &true, tasks);
    run.admit(run.name(Step::Close), script!("summary", json!({"maxTokens": agent.max_tokens()})), inputs);
}
