//! A long run goes on in legs: fresh executions, which relays start one after another.

use serde::Deserialize;

use super::step::Step;
use crate::client::TaskRecord;

/// No agent's name has two hyphens in a row.
const LEG: &str = "--leg";
const RELAY: &str = "--relay";

/// What a step in a leg is told of its run.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Leg {
    /// The run's own id.
    pub run: String,
    /// The execution before this one.
    pub previous: String,
    /// Those of the loop, up to the end of that.
    pub passes: usize,
    /// The run's timeout has passed, which the server notices only when it next looks at the run itself.
    #[serde(default)]
    pub is_overdue: bool,
}

/// The id of the run that `execution` works for: that of its `leg`, or else its own.
pub(crate) fn run_of<'a>(leg: Option<&'a Leg>, execution: &'a str) -> &'a str {
    leg.map_or(execution, |leg| &leg.run)
}

impl Leg {
    /// The reference that a step of this leg would have had if the run had stayed in one execution.
    pub fn in_whole_run(&self, reference: &str) -> String {
        // One before the loop has no number.
        let (step, pass) = reference.split_once("__").unwrap_or((reference, ""));
        format!("{step}__{}", self.passes.saturating_add(pass.parse().unwrap_or(0)))
    }
}

pub(crate) fn is_relay(workflow: &str) -> bool {
    workflow.ends_with(RELAY)
}

/// The agent whose workflow, leg or relay it is.
pub(crate) fn agent_of(workflow: &str) -> &str {
    [LEG, RELAY].iter().find_map(|suffix| workflow.strip_suffix(suffix)).unwrap_or(workflow)
}

/// Whether the run itself goes on in the execution that `task` starts, as it does not in a member's.
pub(crate) fn goes_on(task: &TaskRecord, workflow: &str) -> bool {
    task.task_type == "SUB_WORKFLOW"
        && (is_relay(workflow) || task.reference_task_name == Step::Relay.reference(agent_of(workflow)))
}
