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
    let steps = exit(chain, &name);
    chain.when(name, Condition::HasEnded, steps);
}

/// The steps that end the run as the record says, for a case of the switch `name`.
pub(super) fn exit(chain: &Chain<'_>, name: &StepRef) -> Vec<Task> {
    let mut case = chain.branch();
    let explained =
        case.script(name.part(Part::Explain), script!("explain"), json!({"record": chain.record}));
    let inputs = json!({"terminationReason": explained.returned("reason"), "workflowOutput": {"end": explained.returned("end")}});
    case.push(Task::new(name.part(Part::Terminate), Kind::Terminate, inputs));
    case.tasks
}

/// Adds the step that makes the record the run's output.
pub(super) fn write_output(run: &mut Chain<'_>) -> StepRef {
    let inputs =
        json!({"record": run.record, "context": run.context, "execution": Expr::of_run("workflowId")});
    run.script(run.name(Step::Output), script!("output", json!({"name": run.agent.name})), inputs)
}

/// The workflow's output, which `step` has written, in the keys that other SDKs and the server's UI read.
pub(super) fn output(run: &Chain<'_>, step: &StepRef) -> Value {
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
