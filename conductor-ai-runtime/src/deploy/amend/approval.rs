//! Approvals.
//!
//! The server shows the approver the model's own arguments, keeps two copies of the tool steps, and
//! ends a rejected run as a success. Here its wait is kept, and shows the calls as they will run.
//! The answer goes into the record, so one copy of the tool steps serves both cases.

use conductor_ai::__runtime::{ToolSpec, tool_spec};
use serde_json::json;

use super::chain::Chain;
use super::compiled::{Compiled, Surprise};
use super::script::Script;
use crate::deploy::workflow::at;

pub(super) fn add(tools: &mut Chain<'_>, compiled: &mut Compiled) -> Result<(), Surprise> {
    let specs = || tools.agent.tools.iter().map(tool_spec);
    if !specs().any(ToolSpec::may_need_approval) {
        return Ok(());
    }
    let always: Vec<&str> =
        specs().filter(|tool| tool.approval_required).map(|tool| tool.name.as_str()).collect();
    let script = Script::new(include_str!("js/check_approval.js")).config(&json!({"always": always}));
    compiled.take("check_approval", "INLINE")?;
    let check = tools.inline("check_approval", script, json!({"catalog": tools.catalog}));
    let shown =
        json!({"tool_calls": at(&check, "output.result.calls"), "wait": at(&check, "output.result.wait")});
    let human = compiled.take("approval_human", "HUMAN")?.with_inputs(shown);
    let inputs = json!({"asked": at(&check, "output.result.needs_approval"), "answer": human.at("output")});
    let mut gate = compiled.take("approval_gate", "SWITCH")?;
    gate.decision_cases.insert("needs_approval".to_owned(), vec![human]);
    tools.steps.push(gate);
    tools.admit("approval", Script::new(include_str!("js/approval.js")), inputs);
    Ok(())
}
