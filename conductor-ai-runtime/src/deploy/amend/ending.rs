//! How a run ends.
//!
//! The server completes a run that was rejected, stopped or out of turns, with whatever text it
//! has. Here only an answer completes it, and every other end fails it and says how.

use conductor_ai::__runtime::{ToolKind, tool_spec};
use serde_json::{Value, json};

use super::chain::Chain;
use super::conversation;
use super::script::{self, Script};
use crate::deploy::workflow::{Step, at};

/// Adds the loop, which runs `turn` for as long as the expression `again` is true.
pub(super) fn repeat(run: &mut Chain<'_>, turn: Chain<'_>, again: &str) {
    let step = Step::new("DO_WHILE", run.reference("loop"), json!({"again": again}))
        .with("loopCondition", "$.again === true");
    let mut step = Step { loop_over: turn.steps, ..step };
    if let Some(first) = run.steps.first_mut() {
        script::keep_once(&mut step, first);
    }
    run.steps.push(step);
    run.record = turn.record;
    run.context = turn.context;
}

pub(super) fn exit_if_ended(run: &mut Chain<'_>, part: &str) {
    let mut case = run.branch();
    let explain =
        case.inline(&format!("{part}_explain"), Script::new(include_str!("js/explain.js")), Value::Null);
    let inputs = json!({
        "terminationStatus": "FAILED",
        "terminationReason": at(&explain, "output.result.reason"),
        "workflowOutput": {"end": at(&explain, "output.result.end")},
    });
    case.steps.push(Step::new("TERMINATE", run.reference(&format!("{part}_terminate")), inputs));
    match conversation::settled(run) {
        // This spares the server a JavaScript engine.
        Some(settle) => {
            let inputs = json!({"hasEnded": at(&settle, "output.result.hasEnded")});
            let switch = Step::new("SWITCH", run.reference(part), inputs)
                .with("evaluatorType", "value-param")
                .with("expression", "hasEnded");
            run.steps.push(Step { decision_cases: [("true".to_owned(), case.steps)].into(), ..switch });
        }
        None => run.when(part, "record.end", case.steps),
    }
}

/// Gives the workflow's output, in the keys that other SDKs and a swarm read.
pub(super) fn output(run: &mut Chain<'_>) -> Value {
    let step = conversation::settled(run).unwrap_or_else(|| {
        let script = Script::new(include_str!("js/output.js")).config(&json!({"name": run.agent.name}));
        run.inline("output", script, json!({"context": run.context, "execution": "${workflow.workflowId}"}))
    });
    let part = |key| at(&step, &format!("output.result.output.{key}"));
    let mut parameters = json!({"result": part("text"), "finishReason": "STOP", "context": part("state")});
    if run.agent.tools.iter().any(|tool| matches!(tool_spec(tool).kind, ToolKind::Transfer(_))) {
        for key in ["is_transfer", "transfer_to", "transfer_message"] {
            parameters[key] = part(key).into();
        }
    }
    parameters
}
