//! Ends a video task whose clip is ready. The server would download the clip again for ever.

use std::time::Duration;

use super::Output;
use crate::client::{Api, Task, TaskStatus, TaskUpdate};
use crate::run::earlier::protocol::step::without_turn;
use crate::worker::Report;

const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(2);

pub(super) async fn finish(api: &Api, task: &Task) -> Report {
    match has_ended(api, task).await {
        Ok(true) => Report::Done(Output::new()),
        looked => {
            let reason =
                looked.map_or_else(|error| error.to_string(), |_| "the clip is not ready".to_owned());
            Report::Retry { output: Output::new(), reason, delay: LOOK_AGAIN_AFTER }
        }
    }
}

async fn has_ended(api: &Api, task: &Task) -> crate::Result<bool> {
    let (run, reference) =
        (&task.workflow_instance_id, task.input_data.get("video").and_then(|video| video.as_str()));
    let mut open = api.tasks_with_status(run, "SCHEDULED").await?;
    open.extend(api.tasks_with_status(run, "IN_PROGRESS").await?);
    let is_video = |name: &str| Some(without_turn(name)) == reference;
    let Some(video) = open.into_iter().find(|other| is_video(&other.reference_task_name)) else {
        // It may have been between two states.
        let tasks = api.outline(run).await?.tasks;
        return Ok(!tasks.iter().any(|other| is_video(&other.reference_task_name) && other.status.is_open()));
    };
    if video.output_data["finishReason"] == "COMPLETED" {
        let update = TaskUpdate {
            workflow_instance_id: run.clone(),
            task_id: video.task_id,
            status: TaskStatus::Completed,
            output_data: video.output_data.as_object().cloned().unwrap_or_default(),
            ..TaskUpdate::default()
        };
        api.update_task(&update).await?;
    }
    // The server may be about to overwrite that, so only a later look can tell.
    Ok(false)
}
