//! A member whose workflow is not amended, such as one that another SDK deployed.
//!
//! It knows nothing of a team's packed state, and would fill in secrets that its prompt names. So it
//! runs inside a small workflow of ours, which gives it inert text and passes the state around it.

use conductor_ai::__runtime::AgentSpec;
use serde_json::{Value, json};

use super::script::Script;
use super::{conversation, ending};
use crate::deploy::workflow::{Step, at};

pub(super) fn adapter(agent: &AgentSpec, workflow: Value) -> Value {
    let mut run = conversation::start(agent);
    let brief = run.inline("brief", Script::new(include_str!("js/brief_foreign.js")), Value::Null);
    let part = |key| at(&brief, &format!("output.result.{key}"));
    let inputs = json!({"prompt": part("prompt"), "session_id": part("session"), "media": part("media")});
    let step =
        Step::new("SUB_WORKFLOW", run.reference("external"), inputs).with("subWorkflowParam", workflow);
    let inputs = json!({"output": step.at("output")});
    run.steps.push(step);
    run.admit("answer", Script::new(include_str!("js/foreign_answer.js")), inputs);
    ending::exit_if_ended(&mut run, "exit");
    let output = ending::output(&mut run);
    json!({"name": agent.name, "version": 1, "schemaVersion": 2, "tasks": run.steps, "outputParameters": output})
}
