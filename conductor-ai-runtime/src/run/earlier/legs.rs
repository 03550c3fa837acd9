//! Finds the execution in which a run takes its turns now. The server steers each execution by itself.

use std::time::Duration;

use crate::client::{Api, Execution, TaskRecord};
use crate::run::earlier::protocol::leg::{agent_of, goes_on, is_relay};
use crate::run::earlier::protocol::step::Step;
use crate::{Error, ErrorKind, Result};

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
const MAX_LOOKS: usize = 1800;
const LOOKS_BETWEEN_PRODS: usize = 50;

/// The id of the leg, or else `run` itself. While one execution hands over to the next, it waits for that.
pub(super) async fn current(api: &Api, run: &str) -> Result<String> {
    for look in 1..=MAX_LOOKS {
        // A message or a signal can undo a step of the hand-over, which then waits for the server's next decision.
        if let Some(id) = find(api, run, look % LOOKS_BETWEEN_PRODS == 0).await? {
            return Ok(id);
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
    Err(stalled(run))
}

/// Whether the message `id`, which `execution` has accepted, will reach the run. The server drops the queue of
/// an execution that ends, so one that comes after that has been emptied is lost.
pub(super) async fn has_kept(api: &Api, execution: &str, id: &str) -> Result<bool> {
    for look in 1..=MAX_LOOKS {
        // A message has the server decide without a lock, which can undo a step that ends at that moment.
        if look % LOOKS_BETWEEN_PRODS == 0 {
            api.prod(execution).await;
        }
        let record = api.outline(execution).await?;
        // Once the legs are over, no turn is left that could miss it.
        let is_over = step(&record, Step::Relay).is_some_and(|relay| !relay.status.is_open());
        if is_over || step(&record, Step::Drain).is_none() || has_taken(&record, id) {
            return Ok(true);
        }
        if step(&record, Step::HandOver).is_some() || record.status.has_ended() {
            return Ok(false);
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
    Err(stalled(execution))
}

fn has_taken(execution: &Execution, id: &str) -> bool {
    let batches = execution.tasks.iter().filter_map(|task| task.output_data["messages"].as_array());
    batches.flatten().any(|message| message["id"] == id)
}

async fn find(api: &Api, run: &str, should_prod: bool) -> Result<Option<String>> {
    let mut id = run.to_owned();
    loop {
        if should_prod {
            api.prod(&id).await;
        }
        let execution = api.outline(&id).await?;
        let below = execution.tasks.iter().rfind(|task| goes_on(task, &execution.agent_name));
        let handed = step(&execution, Step::HandOver);
        let is_over = execution.status.has_ended()
            || below.is_some_and(|task| !task.status.is_open())
            || handed.is_some_and(|task| task.output_data["result"]["isOver"] == true);
        if is_over {
            // Below the run, the one above has yet to go on.
            return Ok((id == run).then_some(id));
        }
        match below.and_then(|task| task.sub_workflow_id.clone()) {
            Some(below) => id = below,
            None => return Ok((handed.is_none() && !is_relay(&execution.agent_name)).then_some(id)),
        }
    }
}

fn step(execution: &Execution, step: Step) -> Option<&TaskRecord> {
    let reference = step.reference(agent_of(&execution.agent_name));
    execution.tasks.iter().rfind(|task| task.reference_task_name == reference)
}

fn stalled(id: &str) -> Error {
    Error::new(
        ErrorKind::Timeout,
        format!("the server has not gone on from execution {id} within three minutes; try again"),
    )
}
