//! A workflow in the form that the server stores.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::task::{Attempts, Child, Code, Definition, Kind, Selector, Task};
use crate::client::whole_seconds;
use crate::protocol::limits::{REDELIVERIES, no_lease};
use crate::protocol::payload::{FORKED_CALL, LONE_CALL};
use crate::protocol::sealed::guarded;
use crate::protocol::step::MODEL_TASK;

const JAVASCRIPT: &str = "graaljs";

impl Definition {
    pub(crate) fn to_json(&self) -> Value {
        let mut workflow = json!({
            "name": self.name,
            "version": self.version,
            "schemaVersion": 2,
            "tasks": list(&self.tasks),
            "outputParameters": self.output,
            "timeoutSeconds": self.timeout.map_or(0, whole_seconds),
            "timeoutPolicy": "TIME_OUT_WF",
            "metadata": {},
        });
        if let Some(agent) = &self.agent {
            workflow["inputParameters"] = json!(["prompt", "session_id", "media", "context"]);
            workflow["metadata"] =
                json!({"classifier": "agent", "agent_sdk": "conductor", "agentDef": agent});
        }
        if let Some(variables) = &self.variables {
            workflow["variables"] = variables.clone();
        }
        if let Some(description) = &self.description {
            workflow["description"] = json!(description);
        }
        self.stamp.put_on(&mut workflow);
        workflow.sort_all_objects();
        workflow
    }

    /// The workflows of its legs and relays, and those of its members'.
    pub(crate) fn companions(&mut self) -> Vec<Value> {
        let mut companions = Vec::new();
        for task in &mut self.tasks {
            task.visit(&mut |task| match &mut task.kind {
                Kind::Sub(Child::Inline(member)) => companions.extend(member.companions()),
                Kind::Sub(Child::Relay { relay, leg }) => companions.extend([leg.to_json(), relay.to_json()]),
                _ => {}
            });
        }
        companions
    }
}

fn list(tasks: &[Task]) -> Value {
    tasks.iter().map(task).collect()
}

fn task(task: &Task) -> Value {
    let (kind, fields) = type_and_fields(&task.kind);
    let mut inputs = task.inputs.clone();
    inputs.extend(entries(own_inputs(task)));
    let common =
        json!({"name": task.name, "taskReferenceName": task.name, "type": kind, "inputParameters": inputs});
    entries(common)
        .chain(entries(without_lease(&task.kind)))
        .chain(entries(fields))
        .collect::<Map<_, _>>()
        .into()
}

/// The steps that stay open with no worker to renew a lease.
fn without_lease(kind: &Kind) -> Value {
    match kind {
        Kind::Loop(_)
        | Kind::WhileAny(_)
        | Kind::Join(_)
        | Kind::Human { .. }
        | Kind::Sub(_)
        | Kind::PullMessages => json!({"taskDefinition": no_lease()}),
        _ => Value::Null,
    }
}

fn entries(object: Value) -> impl Iterator<Item = (String, Value)> {
    if let Value::Object(entries) = object { entries } else { Map::new() }.into_iter()
}

/// What the server wants among the inputs of a kind of task.
fn own_inputs(task: &Task) -> Value {
    match &task.kind {
        Kind::Script(Code::Own(script)) => {
            json!({"evaluatorType": JAVASCRIPT, "expression": script.source()})
        }
        Kind::Script(Code::At(place)) => json!({"evaluatorType": JAVASCRIPT, "expression": place}),
        Kind::DynamicFork => json!({"dynamicTasksInputs": {}}),
        Kind::Human { .. } => {
            json!({"__humanTaskDefinition": {"assignmentCompletionStrategy": "LEAVE_OPEN", "displayName": task.name}})
        }
        Kind::Terminate => json!({"terminationStatus": "FAILED"}),
        Kind::Finish => json!({"terminationStatus": "COMPLETED"}),
        _ => Value::Null,
    }
}

fn type_and_fields(kind: &Kind) -> (&'static str, Value) {
    match kind {
        Kind::Model { timeout, attempts, .. } => (MODEL_TASK, model(*timeout, *attempts)),
        Kind::Worker { task } => ("SIMPLE", json!({"name": task})),
        Kind::ToolListing { tool } => ("SIMPLE", json!({"name": tool, "description": FORKED_CALL})),
        Kind::LoneCall { tool } => (
            "SIMPLE",
            json!({"name": tool, "description": LONE_CALL, "optional": true, "retryCount": REDELIVERIES}),
        ),
        Kind::Script(_) => ("INLINE", Value::Null),
        Kind::Switch { selector, cases, default } => ("SWITCH", switch(selector, cases, default)),
        Kind::Loop(body) => (
            "DO_WHILE",
            json!({"loopCondition": "$.again === true && $.isWanted !== false && $.hasRoom !== false", "loopOver": list(body)}),
        ),
        Kind::WhileAny(body) => ("DO_WHILE", json!({"loopCondition": "$.count > 0", "loopOver": list(body)})),
        Kind::Fork(tasks) => {
            ("FORK_JOIN", json!({"forkTasks": tasks.chunks(1).map(list).collect::<Value>()}))
        }
        Kind::DynamicFork => (
            "FORK_JOIN_DYNAMIC",
            json!({"dynamicForkTasksParam": "dynamicTasks", "dynamicForkTasksInputParamName": "dynamicTasksInputs"}),
        ),
        Kind::Join(tasks) => ("JOIN", json!({"joinOn": tasks})),
        Kind::Human { deadline } => ("HUMAN", deadline.map(ending_after).unwrap_or_default()),
        Kind::Sub(child) => ("SUB_WORKFLOW", sub_workflow(child)),
        Kind::ListMcpTools => ("LIST_MCP_TOOLS", json!({"name": "LIST_MCP_TOOLS"})),
        Kind::OptionalRequest => ("HTTP", json!({"optional": true, "retryCount": 0})),
        Kind::PullMessages => ("PULL_WORKFLOW_MESSAGES", Value::Null),
        Kind::Terminate | Kind::Finish => ("TERMINATE", Value::Null),
    }
}

/// The fields of a wait that ends by itself.
pub(super) fn ending_after(deadline: Duration) -> Value {
    let seconds = whole_seconds(deadline);
    let definition = json!({"name": "conductor_ai_wait", "retryCount": 0, "timeoutPolicy": "RETRY", "timeoutSeconds": seconds, "responseTimeoutSeconds": seconds});
    json!({"optional": true, "retryCount": 0, "taskDefinition": definition})
}

fn model(timeout: Duration, attempts: Attempts) -> Value {
    let mut task = json!({
        "name": "llm_chat_complete",
        "optional": true,
        "retryCount": 0,
        // The server would replace the pauses of a definition that has no retries.
        "taskDefinition": {"name": MODEL_TASK, "retryCount": 1, "responseTimeoutSeconds": whole_seconds(timeout)},
    });
    if let Attempts::Repeated { retries, fails_run } = attempts {
        task["optional"] = json!(!fails_run);
        task["retryCount"] = json!(retries);
        task["startDelay"] = json!(Attempts::pause_before(0).as_secs());
        task["taskDefinition"]["retryLogic"] = json!("EXPONENTIAL_BACKOFF");
        task["taskDefinition"]["retryDelaySeconds"] = json!(Attempts::pause_before(1).as_secs());
        task["taskDefinition"]["maxRetryDelaySeconds"] = json!(Attempts::LONGEST_PAUSE.as_secs());
    }
    task
}

fn switch(selector: &Selector, cases: &[(String, Vec<Task>)], default: &[Task]) -> Value {
    let (evaluator, expression) = match selector {
        Selector::Script(script) => (JAVASCRIPT, script.source()),
        Selector::Value => ("value-param", "value"),
    };
    let mut cases: Map<_, _> = cases.iter().map(|(case, tasks)| (case.clone(), list(tasks))).collect();
    // The server refuses a switch that has no case.
    if cases.is_empty() {
        cases.insert("never".to_owned(), json!([]));
    }
    json!({"evaluatorType": evaluator, "expression": expression, "decisionCases": cases, "defaultCase": list(default)})
}

fn sub_workflow(child: &Child) -> Value {
    match child {
        // The definition is part of the task's input. Unguarded, the secrets that it names would be
        // filled in, and stored with the member's run.
        Child::Inline(definition) => json!({
            "name": definition.name,
            "subWorkflowParam": {"name": definition.name, "version": 1, "workflowDefinition": guarded(definition.to_json())},
        }),
        Child::Deployed { name, version } => {
            json!({"name": name, "subWorkflowParam": {"name": name, "version": version}})
        }
        Child::Relay { relay, .. } => {
            json!({"subWorkflowParam": {"name": relay.name, "version": relay.version}})
        }
        Child::Named { name, version } => json!({"subWorkflowParam": {"name": name, "version": version}}),
    }
}
