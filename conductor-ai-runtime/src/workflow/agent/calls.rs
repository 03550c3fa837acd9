//! Running a turn's tool calls, all at once.

use conductor_ai::__runtime::{Position, tool_spec};
use serde_json::json;

use super::approval;
use super::routes::{Route, secrets};
use crate::protocol::step::Step;
use crate::workflow::chain::{Chain, Condition};
use crate::workflow::expr::Expr;
use crate::workflow::hooks;
use crate::workflow::script::script;
use crate::workflow::task::{Kind, Task};

/// Adds the steps that run the record's calls, and gives the record with their results.
pub(in crate::workflow) fn add(turn: &mut Chain<'_>) -> Option<Expr> {
    if turn.agent.tools.is_empty() {
        return None;
    }
    let mut case = turn.branch();
    hooks::add(&mut case, Position::BeforeTool);
    approval::add(&mut case);
    add_fork(&mut case);
    hooks::add(&mut case, Position::AfterTool);
    turn.when(turn.name(Step::ToolRouter), Condition::HasCalls, case.tasks);
    Some(case.record)
}

fn add_fork(chain: &mut Chain<'_>) {
    let tools = || chain.agent.tools.iter().map(tool_spec);
    let routes: Vec<_> = tools().map(|tool| Route::new(tool, chain.agent, chain.resolved)).collect();
    let (dispatch, results) = if routes.iter().all(Route::is_plain) {
        (script!("dispatch_local", routes), script!("results_local"))
    } else {
        (
            script!("dispatch", routes),
            script!("results", json!({"seesImages": chain.agent.has_hosted_model()})),
        )
    };
    let secrets = secrets(chain.agent, tools());
    let inputs = json!({"record": chain.record, "context": chain.context, "catalog": chain.catalog, "secrets": secrets});
    let dispatch = chain.script(chain.name(Step::Dispatch), dispatch, inputs);

    let tasks = json!({"dynamicTasks": dispatch.returned("dynamicTasks")});
    chain.push(Task::new(chain.name(Step::Fork), Kind::DynamicFork, tasks));
    chain.push(Task::new(chain.name(Step::Join), Kind::Join(Vec::new()), json!({})));

    let inputs = json!({"record": chain.record, "plan": dispatch.returned("plan"), "tasks": dispatch.returned("selector").followed()});
    chain.admit(chain.name(Step::Results), results, inputs);
}
