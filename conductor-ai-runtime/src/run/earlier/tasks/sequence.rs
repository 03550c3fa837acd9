//! Keeps a sequential call back until those before it have ended. Only the record says so, which any replica reads.

use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::Instant;

use super::Visit;
use crate::Result;
use crate::client::{Api, TaskStatus};
use crate::run::earlier::protocol::outputs::{apply_changes, changes_of};
use crate::run::earlier::protocol::step::sibling_call;

/// How long a call keeps its slot while it waits. The one before it may need that slot.
const PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE_IF_QUEUED: Duration = Duration::from_millis(400);
const BETWEEN_LOOKS: Duration = Duration::from_millis(40);

/// Says whether the calls at the indexes `after` have ended. If so, `state` now has their changes.
pub(super) async fn await_turn(
    visit: &Visit<'_>,
    after: &[usize],
    state: &mut Map<String, Value>,
) -> Result<bool> {
    let (api, execution) = (&visit.host.desk.api, &visit.task.workflow_instance_id);
    let earlier: Vec<String> =
        after.iter().map(|index| sibling_call(&visit.task.reference_task_name, *index)).collect();
    let open = api.open_tasks(execution).await?;
    if let Some(task) = open.iter().rfind(|task| earlier.contains(&task.reference_task_name))
        && !ends_soon(api, &task.task_id).await?
    {
        return Ok(false);
    }
    // A task that is no longer open may have timed out, and be about to be delivered again.
    let tasks = api.execution(execution).await?.tasks;
    let ended = |reference: &String| {
        tasks
            .iter()
            .rfind(|task| task.reference_task_name == *reference)
            .filter(|task| task.status.is_final())
    };
    let Some(ended) = earlier.iter().map(ended).collect::<Option<Vec<_>>>() else { return Ok(false) };
    apply_changes(state, ended.into_iter().flat_map(changes_of));
    Ok(true)
}

async fn ends_soon(api: &Api, task: &str) -> Result<bool> {
    let began = Instant::now();
    loop {
        let patience = match api.task(task).await?.status {
            TaskStatus::Scheduled => PATIENCE_IF_QUEUED,
            TaskStatus::InProgress => PATIENCE,
            _ => return Ok(true),
        };
        if began.elapsed() >= patience {
            return Ok(false);
        }
        tokio::time::sleep(BETWEEN_LOOKS.max(began.elapsed() / 8)).await;
    }
}
