//! Approvals. The approver sees the calls as they will run, and the answer goes into the record.

use conductor_ai::__runtime::{Position, ToolSpec, tool_spec};
use serde_json::json;

use super::routes::secrets;
use crate::protocol::FORMAT;
use crate::protocol::payload::output;
use crate::protocol::step::{Part, Step};
use crate::protocol::waits::{DECISIONS, IS_EDITED};
use crate::workflow::chain::Chain;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::script::script;
use crate::workflow::task::Task;
use crate::workflow::{copies, hooks};

pub(super) fn add(chain: &mut Chain<'_>) {
    let tools = || chain.agent.tools.iter().map(tool_spec);
    if !tools().any(ToolSpec::may_need_approval) {
        return;
    }
    let always: Vec<&str> =
        tools().filter(|tool| tool.approval_required).map(|tool| tool.name.as_str()).collect();
    // Our worker has checked those of its own tools.
    let asking = || tools().filter(|tool| tool.may_need_approval() && tool.is_sent_by_server());
    let credentials: Vec<_> = asking().map(|tool| (&tool.name, chain.agent.credentials_of(tool))).collect();
    let secrets = secrets(chain.agent, asking());
    let inputs = json!({"record": chain.record, "catalog": chain.catalog, "secrets": secrets});
    let check = chain.script(
        chain.name(Step::CheckApproval),
        script!("check_approval", json!({"always": always, "credentials": credentials, "maxBytes": copies::limit_if_edited(chain.agent)})),
        inputs,
    );

    let (name, is_needed) = (chain.name(Step::Approval), check.returned("isNeeded"));
    let shown = json!({"tool_calls": check.returned("calls"), "wait": check.returned("wait")});
    let mut case = chain.branch();
    let human = case.push(chain.for_person(name.part(Part::Human), shown));
    let on_deadline = chain.on_deadline();
    let inputs = json!({
        "record": chain.record,
        "asked": is_needed,
        "answer": human.output(),
        "errors": secrets.map(|_| check.returned("errors")),
        "rechecked": add_recheck(&mut case, &human),
        "failure": on_deadline.map(|_| human.at("reasonForIncompletion")),
        "pending": on_deadline.map(|_| check.returned("pending")),
    });
    chain.when_equal(name.part(Part::Gate), &is_needed, &true, case.tasks);
    chain.admit(name, script!("approval", on_deadline), inputs);
}

/// Has changed arguments pass what the model's have, if that is anything. Gives the record after that.
fn add_recheck(case: &mut Chain<'_>, human: &StepRef) -> Option<Expr> {
    case.agent.has_task_at(Position::BeforeTool).then(|| {
        let (name, answer) = (case.name(Step::Recheck), human.output());
        // An older worker would leave the arguments as they were.
        let inputs = json!({"format": FORMAT, "record": case.record, "decisions": answer.field(DECISIONS)});
        let task = Task { name: name.clone(), ..hooks::with_checks(case, Position::BeforeTool) }.with(inputs);
        case.when_equal(name.part(Part::Gate), &answer.field(IS_EDITED), &true, vec![task]);
        name.output().field(output::RECORD)
    })
}
