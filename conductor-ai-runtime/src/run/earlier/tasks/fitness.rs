//! Whether this replica can serve a task in full. In a rolling deploy it may be from another version of the
//! program, and then goes back to its queue for a replica that can.

use std::collections::BTreeSet;
use std::time::Duration;

use conductor_ai::__runtime::{Duty, Form, Position, SetupFault, ToolSpec, UNTIL, tool_spec};
use conductor_ai::{ToolDef, ToolError};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Visit;
use crate::protocol::SCRIPTED_FORMAT as FORMAT;
use crate::protocol::sealed::unseal;
use crate::run::earlier::protocol::leg::{Leg, run_of};
use crate::run::earlier::protocol::payload::{CALL_INFO, Demands, FORKED_CALL, LONE_CALL, output};
use crate::worker::Report;

const PAUSE: Duration = Duration::from_secs(1);
/// After this many, no replica is taken to have what is missing, and the task fails.
const MAX_HAND_BACKS: u64 = 600;
/// The same for a call to a tool that has changed, which is then served by the tool as it is here.
const MAX_FOR_CHANGED_TOOL: u64 = 30;

impl Visit<'_> {
    /// Fails if this worker lacks a format, a hook or a guardrail that the task's workflow counts on.
    pub(super) fn check_demands(&self, input: &Map<String, Value>) -> Result<(), ToolError> {
        let Some(lack) = lack(&self.host.duty, &self.demands(input)) else { return Ok(()) };
        self.hand_back(&lack, MAX_HAND_BACKS)?;
        Err(SetupFault::new(lack).into())
    }

    /// Fails for a while if our `tool` would refuse or drop arguments that the run's own version of it takes.
    pub(super) async fn check_arguments(
        &self,
        tool: &ToolSpec,
        arguments: &Value,
        form: Form,
        leg: Option<&Leg>,
    ) -> Result<(), ToolError> {
        if tool.takes_whole(arguments, form) {
            return Ok(());
        }
        let run = run_of(leg, &self.task.workflow_instance_id);
        // A worker that may not read runs must still serve.
        let record = Box::pin(self.host.desk.api.workflow_record(run)).await.unwrap_or_default();
        let config = &record["workflowDefinition"]["metadata"]["agentDef"];
        let offered =
            config["tools"].as_array().into_iter().flatten().find(|offered| offered["name"] == *tool.name);
        let ours = tool.schema_for(config["model"].as_str().unwrap_or_default());
        let Some(schema) = offered.map(|offered| &offered["inputSchema"]).filter(|schema| **schema != ours)
        else {
            return Ok(());
        };
        let theirs = ToolDef::external(&tool.name, "").with_input_schema(schema.clone());
        if !tool_spec(&theirs).takes_whole(arguments, form) {
            return Ok(());
        }
        self.hand_back(
            &format!("this worker's `{}` has other parameters than the run's", tool.name),
            MAX_FOR_CHANGED_TOOL,
        )
    }

    /// The same if our `tool` needs a credential that the run has not `declared`, and so has not been sent.
    pub(super) fn check_credentials(
        &self,
        tool: &ToolSpec,
        declared: &BTreeSet<String>,
    ) -> Result<(), ToolError> {
        // No run declares those of a tool that it loads on demand.
        match tool.credentials.difference(declared).filter(|_| !tool.on_demand).find(|name| {
            !self.task.runtime_metadata.contains_key(*name)
                && !self.host.desk.kit.resolvers.contains_key(*name)
        }) {
            Some(name) => self.hand_back(
                &format!("this worker's `{}` needs `{name}`, and the run's does not", tool.name),
                MAX_FOR_CHANGED_TOOL,
            ),
            None => Ok(()),
        }
    }

    /// The report for a task that one of those has found unfit.
    pub(super) fn handing_back(&self) -> Option<Report> {
        let mut output = self.task.output_data.clone();
        output.insert(
            output::HANDED_BACK.to_owned(),
            json!({"count": self.hand_backs() + 1, "reason": self.lack.get()?}),
        );
        Some(Report::HandBack { output, delay: PAUSE })
    }

    /// The error ends this visit, unless the task has been handed back `at_most` times.
    fn hand_back(&self, lack: &str, at_most: u64) -> Result<(), ToolError> {
        let count = self.hand_backs();
        if count >= at_most {
            tracing::warn!(lack, "no other replica has taken the task");
            return Ok(());
        }
        if count == 0 {
            tracing::warn!(lack, "the task is handed back for another replica");
        }
        Err(ToolError::terminal(self.lack.get_or_init(|| lack.to_owned()).clone()))
    }

    fn hand_backs(&self) -> u64 {
        self.task.output_data.get(output::HANDED_BACK).and_then(|note| note["count"].as_u64()).unwrap_or(0)
    }

    fn demands(&self, input: &Map<String, Value>) -> Demands {
        let read = match (&self.host.duty, self.task.step.description.as_deref()) {
            (_, Some(FORKED_CALL)) => {
                input.get(CALL_INFO).and_then(Value::as_str).and_then(|info| unseal(info).ok())
            }
            (Duty::Tool(_), Some(LONE_CALL)) => Demands::deserialize(input).ok(),
            // In the server's own workflow, the input is the arguments.
            (Duty::Tool(_), _) => None,
            _ => Demands::deserialize(input).ok(),
        };
        read.unwrap_or_default()
    }
}

fn lack(duty: &Duty, demands: &Demands) -> Option<String> {
    if demands.format > FORMAT {
        return Some(format!(
            "the task has format {}, and this worker reads up to {FORMAT}; update conductor-ai",
            demands.format
        ));
    }
    let (position, hooks, tools) = match duty {
        Duty::Hook { position, hooks, tools, .. } => (*position, hooks, &tools[..]),
        Duty::Model { hooks, .. } => (Position::BeforeModel, hooks, &[][..]),
        _ => return None,
    };
    let mut own: BTreeSet<String> =
        tools.iter().flat_map(|tool| tool_spec(tool).guardrail_keys(position)).collect();
    own.extend(matches!(duty, Duty::Hook { until: Some(_), .. }).then(|| UNTIL.to_owned()));
    let missing = match demands.guardrails.difference(&own).next() {
        Some(guardrail) => format!("the guardrail `{guardrail}`"),
        None if hooks.count(position) < demands.hooks => {
            format!("each `{}` of the run", position.hook_name())
        }
        None => return None,
    };
    Some(format!("this worker does not have {missing}; serve the agent that the run began with"))
}
