//! Teams in which each member speaks once: one after another, or all at once.

use conductor_ai::__runtime::{Question, Team};
use serde_json::json;

use super::member::{self, Member};
use crate::protocol::payload::output;
use crate::protocol::step::{Part, Seat, Step};
use crate::workflow::chain::Chain;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::script::script;
use crate::workflow::task::{Kind, Task};

/// What the stages of a sequential team leave for its last step.
#[derive(Default)]
struct Trail {
    /// Each stage's answer.
    heard: Vec<Expr>,
    /// The context after each stage at which it may end.
    contexts: Vec<Expr>,
}

pub(super) fn add_sequential(run: &mut Chain<'_>, team: &Team) {
    open(run);
    let mut trail = Trail::default();
    add_stages(run, team, &mut trail);
    let inputs = json!({"heard": trail.heard, "contexts": trail.contexts});
    run.close(script!("close_sequential"), inputs);
}

/// Adds the stages that `trail` lacks. Those after a gate stand inside its case.
fn add_stages(chain: &mut Chain<'_>, team: &Team, trail: &mut Trail) {
    for (index, agent) in team.members.iter().enumerate().skip(trail.heard.len()) {
        let stage = chain.name(Step::Stage(index));
        let member =
            Member::new(chain, agent, chain.name(Step::Member(Seat::Sequential, index, agent.name())));
        let brief = add_brief(chain, &stage, &member, trail.heard.last());
        chain.push(member.task(chain, &brief, &chain.context));
        member::hear(chain, &stage, &brief, member.is_foreign(), None);
        trail.heard.push(chain.record.clone());
        let inputs = json!({"record": chain.record, "context": chain.context, "packed": member.packed()});
        chain.context =
            chain.script(stage.part(Part::Settle), script!("settle_stage"), inputs).returned("context");

        let question = Question::Gate(agent.name().to_owned());
        if let Some(gate) = member::condition(chain, team, &question, stage.part(Part::Judge)) {
            trail.contexts.push(chain.context.clone());
            let decision = chain.push(gate).returned(output::DECISION);
            let mut rest = chain.branch();
            add_stages(&mut rest, team, trail);
            return chain.when_equal(stage.part(Part::Gate), &decision, &output::CONTINUE, rest.tasks);
        }
    }
    trail.contexts.push(chain.context.clone());
}

pub(super) fn add_parallel(run: &mut Chain<'_>, team: &Team) {
    open(run);
    let mut stages = Vec::new();
    for (index, agent) in team.members.iter().enumerate() {
        let stage = run.name(Step::Stage(index));
        let member = Member::new(run, agent, run.name(Step::Member(Seat::Parallel, index, agent.name())));
        let brief = add_brief(run, &stage, &member, None);
        stages.push((stage, member, brief));
    }
    let tasks: Vec<Task> =
        stages.iter().map(|(_, member, brief)| member.task(run, brief, &run.context)).collect();
    let join = Kind::Join(tasks.iter().map(|task| task.name.clone()).collect());
    run.push(Task::new(run.name(Step::Fork), Kind::Fork(tasks), json!({})));
    run.push(Task::new(run.name(Step::Join), join, json!({})));

    let mut heard = Vec::new();
    for (stage, member, brief) in &stages {
        member::hear(run, stage, brief, member.is_foreign(), None);
        heard.push(run.record.clone());
    }
    let packed: Vec<Expr> = stages.iter().filter_map(|(_, member, _)| member.packed()).collect();
    let inputs = json!({"context": run.context, "heard": heard, "packed": packed});
    run.close(script!("close_parallel"), inputs);
}

fn open(run: &mut Chain<'_>) {
    let opened = run.script(run.name(Step::Open), script!("open_team"), json!({"record": run.record}));
    run.context = opened.returned("context");
}

fn add_brief(
    chain: &mut Chain<'_>,
    stage: &StepRef,
    member: &Member<'_>,
    previous: Option<&Expr>,
) -> StepRef {
    let transcript = chain.name(Step::Open).returned("first.result.transcript");
    let inputs = json!({"transcript": transcript, "context": chain.context, "previous": previous});
    chain.script(stage.part(Part::Brief), script!("brief_stage", member), inputs)
}
