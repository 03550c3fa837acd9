//! Approvals. The approver sees the calls as they will run, and the answer goes into the record.

use conductor_ai::__runtime::{ToolSpec, tool_spec};
use serde_json::json;

use super::routes::secrets;
use crate::protocol::step::{Part, Step};
use crate::workflow::chain::Chain;
use crate::workflow::script::script;
use crate::workflow::task::{Kind, Task};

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
        script!("check_approval", json!({"always": always, "credentials": credentials})),
        inputs,
    );

    let (name, is_needed) = (chain.name(Step::Approval), check.returned("isNeeded"));
    let shown = json!({"tool_calls": check.returned("calls"), "wait": check.returned("wait")});
    let human = Task::new(name.part(Part::Human), Kind::Human, shown);
    let inputs = json!({"record": chain.record, "asked": is_needed, "answer": human.name.output(), "errors": secrets.map(|_| check.returned("errors"))});
    chain.when_equal(name.part(Part::Gate), &is_needed, &true, vec![human]);
    chain.admit(name, script!("approval"), inputs);
}
