//! Teams whose members take turns, each with the transcript so far.

use conductor_ai::__runtime::{Question, Team};
use conductor_ai::{Model, Strategy};
use serde_json::json;

use super::member::{self, Member};
use super::picking;
use crate::protocol::payload::output;
use crate::protocol::step::{Part, Seat, Step};
use crate::workflow::chain::Chain;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::model::{Conversation, ModelCall};
use crate::workflow::script::script;
use crate::workflow::turns::{self, accumulated};

const SUMMARY_INSTRUCTIONS: &str = "The user's message is a request, followed by what a team's members have said on it. \
    Write the final answer to that request from their work. Keep every detail that they gave, such as code, figures and advice.";

pub(super) fn add(run: &mut Chain<'_>, team: &Team) {
    let is_routed = matches!(team.strategy, Strategy::Handoff | Strategy::Router(_));
    let is_swarm = matches!(team.strategy, Strategy::Swarm(..));
    let mut turn = turns::open(run, script!("open_team"));
    let choice = picking::add_before_turn(&mut turn, team);
    let settle = add_turn(&mut turn, team, if is_routed { Seat::Routed } else { Seat::InTurn }, &choice);
    let again =
        if is_swarm { picking::add_handoffs(&mut turn, team, &settle) } else { settle.returned("again") };
    let termination = member::condition(&turn, team, &Question::Termination, turn.name(Step::Termination));
    let is_wanted = termination.map(|task| turn.push(task).output().field(output::SHOULD_CONTINUE));
    turns::repeat(run, turn, &again, is_wanted.as_ref());

    let inputs =
        json!({"transcript": accumulated(run, "transcript"), "choice": choice, "isWanted": is_wanted});
    if let Some(model) = run.agent.model.as_ref().filter(|_| is_routed || is_swarm) {
        let summed_up = run.script(run.name(Step::SumUp), script!("sum_up"), inputs);
        add_summary(run, model, &summed_up);
    } else {
        run.record =
            run.script(run.name(Step::Close), script!("close_transcript"), inputs).returned("record");
    }
}

/// Adds the steps that run the member whom `choice` names, and gives the one that ends the turn.
fn add_turn(turn: &mut Chain<'_>, team: &Team, seat: Seat, choice: &Expr) -> StepRef {
    let name = turn.name(Step::Turn);
    let members = team.members.iter().enumerate();
    let members: Vec<Member<'_>> = members
        .map(|(index, agent)| Member::new(turn, agent, turn.name(Step::Member(seat, index, agent.name()))))
        .collect();
    let transcript = accumulated(turn, "transcript");

    let inputs = json!({"transcript": transcript, "context": turn.context, "choice": choice});
    let brief = turn.script(name.part(Part::Brief), script!("brief_turn", members), inputs);
    turn.hold_context(&brief);
    let cases =
        members.iter().map(|member| (member.name.to_owned(), vec![member.task(turn, &brief, &turn.context)]));
    turn.choose(turn.name(Step::Speakers), &brief.returned("speaker"), cases.collect());
    member::hear(turn, &name, &brief, members.iter().any(Member::is_foreign));

    let inputs = json!({
        "record": turn.record,
        "context": turn.context,
        "packed": member::packed_of(&StepRef::named_by(&brief.returned("step"))),
        "choice": choice,
        "result": {"transcript": transcript},
    });
    let script = script!("settle_turn", json!({"maxTurns": turn.agent.max_turns()}));
    let settle = turn.script(turn.name(Step::Settle), script, inputs);
    turn.context = settle.returned("context");
    settle
}

/// Has the team's model write the answer, unless `summed_up` has found that there is none.
fn add_summary(run: &mut Chain<'_>, model: &Model, summed_up: &StepRef) {
    let agent = run.agent;
    let parts =
        [agent.instructions.as_str(), SUMMARY_INSTRUCTIONS].into_iter().filter(|part| !part.is_empty());
    let conversation = Conversation::Question {
        instructions: parts.collect::<Vec<_>>().join("\n\n"),
        text: summed_up.returned("text"),
    };
    let (call, mut tasks) = (ModelCall::of(agent, model, conversation, &run.context), Vec::new());
    let said = call.steps(agent, run.name(Step::FinalModel)).add_to(&mut tasks);
    let inputs = json!({"record": summed_up.returned("record"), "said": said});
    run.when_equal(summed_up.part(Part::Gate), &summed_up.returned("hasFinished"), &true, tasks);
    run.admit(run.name(Step::Close), script!("summary", json!({"maxTokens": agent.max_tokens()})), inputs);
}
