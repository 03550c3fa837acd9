//! The workflow whose execution stands for a run. It holds none of the loop: it lends the run to a worker, and shows
//! Conductor's own routes whether the run waits and how it has ended.

use conductor_ai::__runtime::{AgentConfig, AgentSpec};
use serde_json::{Map, Value, json};

use crate::machine::Program;
use crate::protocol::FORMAT;
use crate::protocol::codec::encode;
use crate::protocol::limits::no_lease;
use crate::protocol::stamp::Stamp;

/// The reference of the task that a worker holds while it drives the run. The prefix keeps it out of the event stream.
pub(crate) const SHIFT: &str = "_fw_shift";
/// The key of our own part of a run's output.
pub(crate) const OWN_OUTPUT: &str = "conductor_ai";

/// A worker puts a shift back in its queue at once, so this covers only a death in that moment.
const SECONDS_TO_RESPOND: u32 = 5;
const MAX_DEATHS: u32 = 1000;

/// The name of that task, and of its queue.
pub(crate) fn shift_task(agent: &str) -> String {
    format!("{agent}--run")
}

pub(crate) fn definition(agent: &AgentSpec) -> Value {
    let mut workflow = json!({
        "name": agent.name,
        "version": 1,
        "schemaVersion": 2,
        "inputParameters": ["prompt", "session_id", "media", "context"],
        "tasks": [{
            "name": "loop",
            "taskReferenceName": "loop",
            "type": "DO_WHILE",
            // With no condition, it needs no script, and goes on while the list is longer than its passes.
            "loopCondition": "",
            "items": "${route.input.passes}",
            "inputParameters": {"_items": [0], "keepLastN": 2},
            "taskDefinition": no_lease(),
            "loopOver": [shift(&agent.name), route()],
        }],
        "outputParameters": of_shift(&["result", "finishReason", "context", "end", OWN_OUTPUT]),
        "timeoutSeconds": 0,
        "metadata": {"classifier": "agent", "agent_sdk": "conductor", "agentDef": AgentConfig::new(agent)},
    });
    if let Some(description) = &agent.description {
        workflow["description"] = json!(description);
    }
    stamp(agent).put_on(&mut workflow);
    workflow.sort_all_objects();
    workflow
}

fn stamp(agent: &AgentSpec) -> Stamp {
    let (program, external) = (Program::of(agent), agent.jobs().into_iter().filter(|job| !job.is_local()));
    let mut stored = json!(program);
    // The same text in every build, whether or not `serde_json` keeps the order of keys.
    stored.sort_all_objects();
    Stamp {
        fingerprint: None,
        format: Some(FORMAT),
        tasks: external.map(|job| job.task).chain([shift_task(&agent.name)]).collect(),
        stateful: agent.is_stateful(),
        plans: program.runs_plans(),
        attachments: agent.takes_attachments(),
        program: Some(encode(&stored)),
    }
}

fn shift(agent: &str) -> Value {
    let name = shift_task(agent);
    json!({
        "name": name,
        "taskReferenceName": SHIFT,
        "type": "SIMPLE",
        "retryCount": MAX_DEATHS,
        "taskDefinition": {"name": name, "retryDelaySeconds": 0, "timeoutPolicy": "RETRY", "responseTimeoutSeconds": SECONDS_TO_RESPOND},
    })
}

fn route() -> Value {
    let mut shown =
        of_shift(&["step", "deadline", "pages", "tool_calls", "question", "content", "response_schema"]);
    shown.insert("type".to_owned(), "HUMAN".into());
    // A task that is written as HUMAN can lose an answer that comes just as it opens.
    let wait = json!({
        "name": "wait",
        "taskReferenceName": "wait",
        "type": "DYNAMIC",
        "dynamicTaskNameParam": "type",
        "inputParameters": shown,
        "taskDefinition": no_lease(),
    });
    json!({
        "name": "route",
        "taskReferenceName": "route",
        "type": "SWITCH",
        "evaluatorType": "value-param",
        "expression": "to",
        "inputParameters": of_shift(&["to", "passes"]),
        "decisionCases": {"wait": [wait]},
    })
}

fn of_shift(keys: &[&str]) -> Map<String, Value> {
    keys.iter().map(|key| ((*key).to_owned(), format!("${{{SHIFT}.output.{key}}}").into())).collect()
}
