//! Running a turn's tool calls, all at once.

use conductor_ai::__runtime::{Position, ToolKind, tool_spec};
use conductor_ai::ToolDef;
use serde_json::json;

use super::approval;
use super::on_demand::Pool;
use super::routes::{Route, secrets};
use crate::protocol::step::{Part, Step};
use crate::workflow::chain::{Chain, Condition};
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::json::ending_after;
use crate::workflow::script::script;
use crate::workflow::task::{Kind, Selector, Task};
use crate::workflow::{copies, hooks};

/// Adds the steps that run the record's calls, and gives the record with their results.
pub(in crate::workflow) fn add(turn: &mut Chain<'_>) -> Option<Expr> {
    if turn.agent.tools.is_empty() {
        return None;
    }
    let mut case = turn.branch();
    if turn.agent.metering.tool_calls {
        let transfers =
            turn.agent.tools.iter().filter(|tool| matches!(tool_spec(tool).kind, ToolKind::Transfer(_)));
        let inputs =
            json!({"record": turn.record, "uncounted": transfers.map(ToolDef::name).collect::<Vec<_>>()});
        case.push(turn.check_budget(&turn.name(Step::Dispatch)).with(inputs));
    }
    let needed = Some(turn.agent.credentials_before_approval()).filter(|needed| !needed.is_empty());
    hooks::add_with(&mut case, Position::BeforeTool, json!({"needed": needed}));
    approval::add(&mut case);
    add_fork(&mut case);
    hooks::add_with(&mut case, Position::AfterTool, json!({"held": held(turn)}));
    turn.when(turn.name(Step::ToolRouter), Condition::HasCalls, case.tasks);
    Some(case.record)
}

/// The results that the tasks of the latest fork hold.
pub(super) fn held(turn: &Chain<'_>) -> Expr {
    turn.name(Step::Dispatch).returned("paths.held").followed()
}

fn add_fork(chain: &mut Chain<'_>) {
    let agent = chain.agent;
    let tools = || agent.tools.iter().map(tool_spec);
    let routes: Vec<_> = tools()
        .filter(|tool| !tool.is_pooled())
        .map(|tool| Route::new(tool, agent, chain.resolved))
        .collect();
    let deadline = agent.wait_deadline.map(|(after, _)| ending_after(after));
    let mut sending = json!({"routes": routes, "copies": copies::of_calls(agent), "deadline": deadline});
    if let Some(pool) = Pool::of(chain) {
        sending["pool"] = json!(pool);
    }
    let reading = json!({
        "seesImages": agent.has_hosted_model(),
        "hasHook": agent.has_task_at(Position::AfterTool),
        "onDeadline": chain.on_deadline(),
    });
    let (dispatch, results) = if routes.iter().all(Route::is_plain) {
        (script!("dispatch_local", sending), script!("results_local", reading))
    } else {
        (script!("dispatch", sending), script!("results", reading))
    };
    let secrets = secrets(chain.agent, tools());
    let inputs = json!({"record": chain.record, "context": chain.context, "catalog": chain.catalog, "secrets": secrets, "spent": chain.spent});
    let dispatch = chain.script(chain.name(Step::Dispatch), dispatch, inputs);

    let tasks = json!({"dynamicTasks": dispatch.returned("dynamicTasks")});
    chain.push(Task::new(chain.name(Step::Fork), Kind::DynamicFork, tasks));
    chain.push(Task::new(chain.name(Step::Join), Kind::Join(Vec::new()), json!({})));
    add_rejoin(chain, &dispatch);

    let mut inputs =
        json!({"record": chain.record, "plan": dispatch.returned("plan"), "room": dispatch.returned("room")});
    for part in ["tasks", "outputs", "own"] {
        inputs[part] = json!(dispatch.returned("paths").field(part).followed());
    }
    chain.admit(chain.name(Step::Results), results, inputs);
}

/// Waits once more if the join has ended ahead of its calls, so that none is taken to have failed.
fn add_rejoin(chain: &mut Chain<'_>, dispatch: &StepRef) {
    let name = chain.name(Step::Rejoin);
    let fork = Task::new(
        name.part(Part::Fork),
        Kind::DynamicFork,
        json!({"dynamicTasks": dispatch.returned("rejoin")}),
    );
    let cases =
        vec![(true.to_string(), vec![fork, Task::new(name.clone(), Kind::Join(Vec::new()), json!({}))])];
    let kind = Kind::Switch { selector: Selector::Script(script!("rejoin")), cases, default: Vec::new() };
    let inputs = json!({"statuses": dispatch.returned("paths.statuses").followed()});
    chain.push(Task::new(name.part(Part::Gate), kind, inputs));
}
