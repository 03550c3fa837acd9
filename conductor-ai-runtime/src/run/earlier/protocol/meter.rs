//! Counts what a run has used so far. An execution that has completed is read once.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::TokenUsage;
use serde::Deserialize;

use super::history::{answered, server_model_of, server_usage, start_of};
use super::leg;
use super::payload::output;
use super::step::{self, MODEL_TASK};
use crate::Result;
use crate::cache::Cache;
use crate::client::{Api, Execution, TaskRecord, TaskStatus, WorkflowStatus};
use crate::json_length;
use crate::protocol::usage::{Used, tokens_in};

/// Each takes a few hundred bytes.
const MAX_KNOWN: usize = 20_000;

/// The name of the model at each step at which the server calls one.
pub(crate) type ModelNames = BTreeMap<String, String>;

/// What each completed execution has used, with those below it.
#[derive(Default)]
pub(crate) struct Meter(Cache<String, Used, MAX_KNOWN>);

impl Meter {
    pub async fn read(&self, api: &Api, run: &str) -> Result<Used> {
        self.read_execution(api, run, None, false).await
    }

    /// A leg is given the `names` of its run.
    async fn read_execution(
        &self,
        api: &Api,
        id: &str,
        names: Option<&ModelNames>,
        is_below: bool,
    ) -> Result<Used> {
        if let Some(known) = self.0.get(id) {
            return Ok(known);
        }
        let execution = api.execution(id).await?;
        let own = if names.is_none() { server_models(api, &execution).await? } else { ModelNames::new() };
        let names = names.unwrap_or(&own);
        // A call that was delivered again has several tasks.
        let references = execution.tasks.iter().map(|task| &task.reference_task_name);
        let calls: BTreeSet<_> = references.filter(|reference| step::is_call(reference)).collect();
        let mut used = Used { tool_calls: calls.len() as u64, ..Used::default() };
        for task in &execution.tasks {
            used.add_tokens(wasted_by(task));
            used.add_tokens(
                usage_of(task, names)
                    .map(|(model, usage)| (model, if usage.total() > 0 { usage } else { estimate_of(task) })),
            );
            if let Some(below) = &task.sub_workflow_id {
                let names = leg::goes_on(task, &execution.agent_name).then_some(names);
                let below = Box::pin(self.read_execution(api, below, names, true)).await?;
                used.tool_calls += below.tool_calls;
                used.add_tokens(below.tokens);
            }
        }
        // The id of a topmost run can be used again.
        if execution.status == WorkflowStatus::Completed && is_below {
            self.0.put(id.to_owned(), used.clone());
        }
        Ok(used)
    }
}

/// The model and its tokens, if `task` is a call to one that has ended.
pub(crate) fn usage_of(task: &TaskRecord, names: &ModelNames) -> Option<(String, TokenUsage)> {
    if let Some(answered) = answered(task) {
        return Some((answered.model, answered.usage));
    }
    (task.task_type == MODEL_TASK && task.status == TaskStatus::Completed).then(|| {
        let model = names.get(step::without_turn(&task.reference_task_name));
        (model.cloned().unwrap_or_default(), server_usage(task))
    })
}

/// The tokens of the attempts that have failed, by the name of each model.
pub(crate) fn wasted_by(task: &TaskRecord) -> BTreeMap<String, TokenUsage> {
    // The task that is delivered in place of one that has timed out has its output.
    let wasted = task.output_data.get(output::WASTED).filter(|_| task.status != TaskStatus::Ended);
    wasted.and_then(|wasted| BTreeMap::deserialize(wasted).ok()).unwrap_or_default()
}

/// For a model that has reported no tokens, which would otherwise never use up a budget.
fn estimate_of(task: &TaskRecord) -> TokenUsage {
    // Of a call that the server has made, only the reply is read.
    answered(task).map_or_else(
        || {
            let mut usage = TokenUsage::default();
            usage.output = tokens_in(json_length(&task.output_data));
            usage
        },
        |answered| answered.estimate.unwrap_or_default(),
    )
}

pub(crate) async fn server_models(api: &Api, execution: &Execution) -> Result<ModelNames> {
    if let Some(names) = start_of(execution).and_then(|start| start.models) {
        return Ok(names);
    }
    if execution.tasks.iter().all(|task| task.task_type != MODEL_TASK) {
        return Ok(ModelNames::new());
    }
    // In any other workflow, only the inputs say.
    let tasks = api.tasks_with_status(&execution.id, "COMPLETED").await?;
    let calls = tasks.iter().filter(|task| task.task_type == MODEL_TASK);
    Ok(calls
        .map(|task| (step::without_turn(&task.reference_task_name).to_owned(), server_model_of(task)))
        .collect())
}
