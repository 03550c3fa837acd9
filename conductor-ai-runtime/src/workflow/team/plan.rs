//! Plan and execute. This is the loop of a lone agent, with a script that reads the plan in place
//! of the model. So approvals, hooks, guardrails and the state reach each call as they do there.

use conductor_ai::__runtime::Team;
use serde_json::{Value, json};

use super::member::{self, Member};
use crate::protocol::prompts::PLANNER_INSTRUCTIONS;
use crate::protocol::step::{Part, Step};
use crate::workflow::agent;
use crate::workflow::chain::{Chain, Condition};
use crate::workflow::expr::Expr;
use crate::workflow::script::{Script, script};
use crate::workflow::turns::{List, accumulated};
use crate::workflow::{copies, legs};

pub(super) fn add(run: &mut Chain<'_>, team: &Team, planner: &str, fallback: Option<&str>) {
    let find = |name: Option<&str>, step| {
        let agent = team.members.iter().find(|member| Some(member.name()) == name)?;
        Some(Member::new(run, agent, run.name(step)))
    };
    let (planner, fallback) = (find(Some(planner), Step::Planner), find(fallback, Step::Fallback));
    agent::add_discovery(run);
    if let Some(planner) = &planner {
        add_planning(run, planner);
    }
    let plan = run.record.clone();

    let mut leg = run.leg();
    agent::resume_discovery(&mut leg, run);
    let turn = agent::resume(&mut leg, &Expr::carried("log"));
    add_loop(&mut leg, turn, &Expr::carried("plan"));

    let turn = agent::open(run);
    add_loop(run, turn, &plan);
    let last = legs::go_on(run, leg);
    (run.record, run.context) = (last.returned("record"), last.returned("context"));
    if let Some(fallback) = &fallback {
        add_fallback(run, fallback, &plan, &last.returned("log"));
    }
}

fn add_loop<'a>(run: &mut Chain<'a>, mut turn: Chain<'a>, plan: &Expr) {
    let (next_steps, config) =
        (turn.name(Step::NextSteps), json!({"maxBytes": copies::limits(run.agent).calls}));
    let inputs = json!({"record": plan, "context": turn.context, "log": accumulated(&turn, List::Log)});
    turn.admit(next_steps.clone(), script!("next_steps", config), inputs);
    turn.hold_context(&next_steps);
    let with_results = agent::add_calls(&mut turn);
    agent::repeat(run, turn, with_results.as_ref(), Value::Null);
    agent::hand_over(run, &run.name(Step::Settle), Some(plan));
}

fn add_planning(run: &mut Chain<'_>, planner: &Member<'_>) {
    let known = agent::known_tools(run.agent, "");
    let brief = script!(
        "brief_planner",
        json!({"member": planner, "instructions": PLANNER_INSTRUCTIONS, "known": known})
    );
    let heard = ask(run, planner, Condition::LacksPlan, brief, json!({"record": run.record}));
    let names: Vec<&String> = known.iter().map(|tool| &tool.name).collect();
    let inputs = json!({"record": run.record, "heard": heard, "packed": planner.packed()});
    run.admit(run.name(Step::Plan), script!("plan", json!({"known": names})), inputs);
}

fn add_fallback(run: &mut Chain<'_>, fallback: &Member<'_>, plan: &Expr, log: &Expr) {
    let inputs = json!({"record": run.record, "context": run.context, "plan": plan, "log": [log]});
    let heard = ask(run, fallback, Condition::PlanHasFailed, script!("brief_fallback", fallback), inputs);
    let inputs =
        json!({"record": run.record, "context": run.context, "heard": heard, "packed": fallback.packed()});
    run.close(script!("close_plan"), inputs);
}

/// Runs `member` if `condition` holds, and gives its answer.
fn ask(run: &mut Chain<'_>, member: &Member<'_>, condition: Condition, brief: Script, inputs: Value) -> Expr {
    let mut case = run.branch();
    let brief = case.script(member.step.part(Part::Brief), brief, inputs);
    case.push(member.task(run, &brief, &brief.returned("packed")));
    member::hear(&mut case, &member.step, &brief, member.is_foreign(), None);
    run.when(member.step.part(Part::Gate), condition, case.tasks);
    case.record
}
