//! Plan and execute.
//!
//! The server compiles a plan to a workflow of its own while the run is under way, where no approval,
//! hook, guardrail or state reaches a call, and text does not stay text. Here the team is compiled as
//! a lone agent with tools, and a script that reads the plan stands in place of its model.

use conductor_ai::__runtime::{MAX_ARGUMENT_DEPTH, MAX_PLAN_STEPS};
use serde_json::{Value, json};

use super::chain::Chain;
use super::compiled::{Compiled, Surprise};
use super::conversation::{self, Done, accumulated};
use super::script::Script;
use super::{Below, discovery, ending, run_calls, team};
use crate::deploy::workflow::{Step, at};

const FORMAT: &str = r#"Do not do this yourself. Answer with a plan of tool calls, as JSON alone:
{"steps": [{"id": "a", "name": "a tool", "arguments": {}, "parallel": false}]}
The steps run in order, and the last result is the answer. A step with "parallel": true runs at the same time as the one before it.
Among arguments, {"$ref": "a"} stands for the result of the earlier step a, and {"$ref": "a/items/0"} for a part of it.
The tools are:"#;

pub(super) fn add(
    run: &mut Chain<'_>,
    compiled: &mut Compiled,
    (planner, fallback): (&str, Option<&str>),
    below: &Below,
) -> Result<(), Surprise> {
    discovery::add(run, compiled, &mut Step::default())?;
    let tools = discovery::known_tools(run.agent);
    let script =
        Script::new(include_str!("js/brief_planner.js")).config(&json!({"format": FORMAT, "tools": tools}));
    let answer = ask(run, "planner", "!record.plan", (script, Value::Null), below.workflow(planner)?);

    let names: Vec<Value> = tools.iter().map(|tool| json!({"name": tool["name"]})).collect();
    let config = json!({"tools": names, "maxSteps": MAX_PLAN_STEPS, "maxDepth": MAX_ARGUMENT_DEPTH});
    run.admit("plan", Script::new(include_str!("js/plan.js")).config(&config), json!({"planner": answer}));
    let plan = run.record.clone();

    let mut turn = conversation::open(run);
    let log = accumulated(&turn, "log");
    let script =
        Script::new(include_str!("js/next_steps.js")).config(&json!({"maxDepth": MAX_ARGUMENT_DEPTH}));
    turn.admit_with_context("next_steps", script, json!({"log": log}));
    let with_results = run_calls(&mut turn, compiled, below)?;
    let again = conversation::settle(&mut turn, Done { with_results, shortcut: None });
    ending::repeat(run, turn, &again);

    let mut inputs = json!({"context": run.context});
    if let Some(fallback) = fallback {
        let brief = (
            Script::new(include_str!("js/brief_fallback.js")),
            json!({"context": run.context, "log": log, "plan": plan}),
        );
        inputs["fallback"] =
            ask(run, "fallback", "record.end?.ofPlan", brief, below.workflow(fallback)?).into();
    }
    team::close(run, Script::new(include_str!("js/close_plan.js")), inputs);
    Ok(())
}

/// Runs a member if `condition` holds, and gives the expression for its output.
fn ask(
    run: &mut Chain<'_>,
    role: &str,
    condition: &str,
    (script, inputs): (Script, Value),
    workflow: Value,
) -> String {
    let mut case = run.branch();
    let brief = case.inline(&format!("brief_{role}"), script, inputs);
    let inputs =
        json!({"prompt": at(&brief, "output.result.prompt"), "context": at(&brief, "output.result.context")});
    let member = Step::new("SUB_WORKFLOW", run.reference(role), inputs).with("subWorkflowParam", workflow);
    let output = member.at("output");
    case.steps.push(member);
    run.when(&format!("{role}_gate"), condition, case.steps);
    output
}
