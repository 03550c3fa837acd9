//! The life of one task: its lease is renewed while it runs, and its result is delivered.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use backon::Retryable;
use metrics::{Counter, Histogram, counter, histogram};
use serde_json::json;
use tokio::time::Instant;
use tracing::Instrument;

use super::in_flight::{Fate, Flight};
use super::lease::{Lease, MAX_RENEWAL_INTERVAL};
use super::queue::{Queue, Slot};
use super::{Attempt, LAST_CHANCE, Report, Shared};
use crate::client::{Task, TaskStatus, TaskUpdate, patient_backoff};
use crate::{Error, ErrorKind};

/// A 500 or a 403 can also be for a result that will never do, so these are not retried for ever.
const MAX_DOUBTFUL_ERRORS: u32 = 30;
const MAX_REASON_CHARS: usize = 500;
/// The server counts in seconds, so a task waits for less in this process.
const MIN_TIME_IN_QUEUE: Duration = Duration::from_secs(3);

pub(super) struct TaskMetrics {
    queue_wait: Histogram,
    duration: Histogram,
    completed: Counter,
}

impl TaskMetrics {
    pub fn new(task: &str) -> Self {
        Self {
            queue_wait: histogram!("conductor_ai_task_queue_wait_seconds", "task" => task.to_owned()),
            duration: histogram!("conductor_ai_task_duration_seconds", "task" => task.to_owned()),
            completed: outcomes(task, "completed"),
        }
    }
}

fn outcomes(task: &str, outcome: &'static str) -> Counter {
    counter!("conductor_ai_tasks_total", "task" => task.to_owned(), "outcome" => outcome)
}

/// Without a `slot`, the server sent more than was asked for, and the task waits for one.
pub(super) async fn supervise(
    shared: Arc<Shared>,
    queue: Arc<Queue>,
    metrics: Arc<TaskMetrics>,
    task: Task,
    flight: Arc<Flight>,
    polled_at: Instant,
    mut slot: Option<Slot>,
) {
    let mut fate = if let Ok(fate) = flight.fate.try_lock() {
        fate
    } else {
        // The first copy may need the slot for its next attempt.
        slot = None;
        flight.fate.lock().await
    };
    let ended = match std::mem::replace(&mut *fate, Fate::Begun) {
        Fate::Begun if Box::pin(is_dealt_with(&shared, &task.id)).await => return,
        Fate::New | Fate::Begun => None,
        Fate::Ended(update) => Some(update),
    };
    let span = tracing::info_span!(
        "task",
        task = queue.task,
        task_id = task.id,
        execution_id = task.workflow_instance_id
    );
    let unchanged = TaskUpdate {
        workflow_instance_id: task.workflow_instance_id.clone(),
        task_id: task.id.clone(),
        worker_id: Some(shared.id.clone()),
        output_data: task.output_data.clone(),
        ..TaskUpdate::default()
    };
    let lease = Lease::new(&shared.api, &unchanged, task.response_timeout_seconds, polled_at);
    metrics.queue_wait.record(Duration::from_millis(task.queue_wait_time.try_into().unwrap_or_default()));
    let began = Instant::now();
    // Kept until the result is delivered, so that an outage cannot pile up results without bound.
    let mut kept = None;
    let run = async {
        let mut task = Arc::new(task);
        loop {
            let slot = if slot.is_some() { slot.take() } else { queue.slot().await };
            let attempt = Attempt::new(Arc::clone(kept.insert(Arc::new(slot))), queue.handler.is_work());
            match Arc::clone(&queue.handler).handle(Arc::clone(&task), attempt).await {
                // The server queues a task again before it stores the output, so without a delay
                // the count of attempts could come back one short.
                Report::Retry { output, delay: Duration::ZERO, .. } => {
                    outcomes(&queue.task, "retried").increment(1);
                    Arc::make_mut(&mut task).output_data = output;
                    kept = None;
                }
                Report::Postpone { output, delay } if delay < MIN_TIME_IN_QUEUE => {
                    Arc::make_mut(&mut task).output_data = output;
                    kept = None;
                    tokio::time::sleep(delay).await;
                }
                report => {
                    lease.await_renewal().await;
                    return report;
                }
            }
        }
    };
    let life = async {
        let update = tokio::select! {
            biased;
            Some(update) = std::future::ready(ended) => update,
            report = run => {
                if matches!(report, Report::Kept) {
                    return;
                }
                metrics.duration.record(began.elapsed());
                update_for(report, unchanged.clone(), &queue.task, &metrics)
            }
            () = lease.keep() => {
                tracing::info!("the task was cancelled or handed to another worker, so it is abandoned");
                return outcomes(&queue.task, "abandoned").increment(1);
            }
            () = queue.abort.cancelled() => {
                tracing::warn!("the task did not finish within the shutdown grace, so it is handed back");
                outcomes(&queue.task, "handed_back").increment(1);
                unchanged.clone()
            }
        };
        deliver(&shared, &queue, &lease, &update).await;
        shared.pace.note_result();
        if update.status.is_final() {
            *fate = Fate::Ended(update);
        }
    };
    life.instrument(span).await;
}

/// Whether the copy that came first has lost the task, or put it back in its queue.
async fn is_dealt_with(shared: &Shared, id: &str) -> bool {
    let task = tokio::time::timeout(MAX_RENEWAL_INTERVAL, shared.api.task(id)).await;
    matches!(task, Ok(Ok(task)) if task.status != TaskStatus::InProgress)
}

fn update_for(report: Report, unchanged: TaskUpdate, task: &str, metrics: &TaskMetrics) -> TaskUpdate {
    let brief = |reason: String| reason.chars().take(MAX_REASON_CHARS).collect::<String>();
    // A reason can quote arguments, so it goes to the server's record and not to our log.
    match report {
        Report::Kept => unchanged,
        Report::Done(output_data) => {
            metrics.completed.increment(1);
            TaskUpdate { status: TaskStatus::Completed, output_data, ..unchanged }
        }
        // Reporting FAILED would let the turn's join finish before the retry is scheduled.
        Report::Retry { output, reason, delay } => {
            tracing::info!(?delay, "the attempt failed, and will be retried");
            outcomes(task, "retried").increment(1);
            let now =
                SystemTime::UNIX_EPOCH.elapsed().ok().and_then(|now| u64::try_from(now.as_millis()).ok());
            let logs = vec![json!({"log": brief(reason), "taskId": unchanged.task_id, "createdTime": now})];
            TaskUpdate { output_data: output, callback_after_seconds: delay.as_secs(), logs, ..unchanged }
        }
        Report::HandBack { output, delay } => {
            outcomes(task, "handed_back").increment(1);
            TaskUpdate { output_data: output, callback_after_seconds: delay.as_secs(), ..unchanged }
        }
        // It comes back early, and waits the rest here.
        Report::Postpone { output, delay } => {
            TaskUpdate { output_data: output, callback_after_seconds: delay.as_secs() - 1, ..unchanged }
        }
        Report::Failed { output, reason } => {
            tracing::warn!("the task failed; the reason is in its record on the server");
            outcomes(task, "failed").increment(1);
            let status = TaskStatus::FailedWithTerminalError;
            TaskUpdate {
                status,
                output_data: output,
                reason_for_incompletion: Some(brief(reason)),
                ..unchanged
            }
        }
    }
}

async fn deliver(shared: &Shared, queue: &Queue, lease: &Lease<'_>, update: &TaskUpdate) {
    let offer = || async {
        if lease.secure().await? {
            return shared.api.update_task(update).await;
        }
        tracing::info!("the lease has ended and the task runs again, so this result is dropped");
        Ok(())
    };
    let mut doubtful_errors = 0;
    let may_pass = |error: &Error| {
        doubtful_errors += u32::from(matches!(error.status(), Some(403 | 500)));
        (error.is_retryable() || error.kind() == ErrorKind::Unauthorized)
            && doubtful_errors < MAX_DOUBTFUL_ERRORS
    };
    let out_of_time = async {
        queue.abort.cancelled().await;
        tokio::time::sleep(LAST_CHANCE).await;
    };
    let error = tokio::select! {
        biased;
        sent = offer.retry(patient_backoff()).when(may_pass) => sent.err().map(|error| error.to_string()),
        () = out_of_time => Some("the worker has shut down".to_owned()),
    };
    if let Some(error) = error {
        tracing::error!(error, "the result was not delivered, so the task runs again when its lease ends");
    }
}
