//! How a run ends. Only an answer completes it; every other end fails it, and says how.

use conductor_ai::__runtime::{ToolKind, tool_spec};
use serde_json::{Value, json};

use super::chain::{Chain, Condition};
use super::expr::{Expr, StepRef};
use super::script::script;
use super::task::{Kind, Task};
use crate::protocol::step::{Part, Step};

/// Adds the steps that end the run here if the record says so.
pub(super) fn exit_if_ended(chain: &mut Chain<'_>, name: StepRef) {
    let mut case = chain.branch();
    let explained =
        case.script(name.part(Part::Explain), script!("explain"), json!({"record": chain.record}));
    let inputs = json!({"terminationReason": explained.returned("reason"), "workflowOutput": {"end": explained.returned("end")}});
    case.push(Task::new(name.part(Part::Terminate), Kind::Terminate, inputs));
    match last_turn(chain) {
        Some(settle) => chain.when_equal(name, &settle.returned("hasEnded"), &true, case.tasks),
        None => chain.when(name, Condition::HasEnded, case.tasks),
    }
}

/// Gives the workflow's output, in the keys that other SDKs and the server's UI read.
pub(super) fn output(run: &mut Chain<'_>) -> Value {
    let step = last_turn(run).unwrap_or_else(|| {
        let inputs =
            json!({"record": run.record, "context": run.context, "execution": Expr::of_run("workflowId")});
        run.script(run.name(Step::Output), script!("output", json!({"name": run.agent.name})), inputs)
    });
    let output = step.returned("output");
    let mut parameters =
        json!({"result": output.field("text"), "finishReason": "STOP", "context": output.field("state")});
    if run.agent.tools.iter().any(|tool| matches!(tool_spec(tool).kind, ToolKind::Transfer(_))) {
        for key in ["is_transfer", "transfer_to", "transfer_message"] {
            parameters[key] = json!(output.field("transfer").field(key));
        }
    }
    parameters
}

/// The step that ended the last turn, unless a later one has changed the record. It has said
/// already how the run ends, which spares a script.
fn last_turn(chain: &Chain<'_>) -> Option<StepRef> {
    Some(chain.name(Step::Settle)).filter(|settle| chain.record == settle.returned("record"))
}
