//! The loop of one queue.

use std::sync::Arc;
use std::time::Duration;

use backon::BackoffBuilder;
use metrics::{Counter, counter};
use tokio::time::Instant;

use super::Shared;
use super::in_flight::Brought;
use super::queue::{Queue, Slot};
use super::supervise::{TaskMetrics, supervise};
use crate::client::patient_backoff;

/// The slots that one poll reserves are lost to other queues while it lasts.
const MAX_BATCH: usize = 64;
/// The server hands out a batch task by task. On a busy one, a large batch outlasts the request and
/// the leases, and all of it is lost. So the batch shrinks after a poll that fails or takes this long.
const SLOW_POLL: Duration = Duration::from_secs(1);
const LONG_POLL: Duration = Duration::from_secs(1);

impl Queue {
    pub fn spawn(self, shared: &Arc<Shared>) -> Arc<Self> {
        let queue = Arc::new(self);
        let (own, worker) = (Arc::clone(&queue), Arc::clone(shared));
        queue.track(shared, async move {
            let (mut batch_limit, mut brought) = (MAX_BATCH, Brought::default());
            while own.stop.run_until_cancelled(own.wake.notified()).await.is_some() {
                // Boxed, so that a queue that is idle holds next to no memory.
                Box::pin(own.take_tasks(&worker, &mut batch_limit, &mut brought)).await;
            }
        });
        queue
    }

    /// Polls until the queue is empty or closed.
    async fn take_tasks(
        self: &Arc<Self>,
        shared: &Arc<Shared>,
        batch_limit: &mut usize,
        brought: &mut Brought,
    ) {
        let polls: Counter = counter!("conductor_ai_polls_total", "task" => self.task.clone());
        let metrics = Arc::new(TaskMetrics::new(&self.task));
        let (mut pauses, mut caller) = (patient_backoff().build(), shared.contact.caller());
        while let Some(Some(first)) = self.stop.run_until_cancelled(self.slot()).await {
            // A long poll holds back what it has until its batch is full, so it asks for one.
            let is_long = shared.uses_long_polls();
            let (batch, wait) = if is_long { (1, LONG_POLL) } else { (*batch_limit, Duration::ZERO) };
            let mut slots: Vec<Slot> =
                [first].into_iter().chain(std::iter::from_fn(|| self.free_slot())).take(batch).collect();
            let asked = slots.len();
            polls.increment(1);
            let (began, earlier) = (Instant::now(), brought.in_flight());
            // A poll is never dropped: the server would still hand it a task.
            let polled = shared.api.poll(&self.task, self.domain.as_deref(), &shared.id, asked, wait).await;
            let is_quick = polled.is_ok() && began.elapsed() < SLOW_POLL;
            *batch_limit = if is_quick { batch * 2 } else { batch / 4 }.clamp(1, MAX_BATCH);
            caller.note(polled.as_ref().err());
            let Ok(tasks) = polled else {
                drop((slots, earlier));
                self.stop.run_until_cancelled(tokio::time::sleep(pauses.next().unwrap_or(LONG_POLL))).await;
                continue;
            };
            pauses = patient_backoff().build();
            let received = tasks.len();
            for task in tasks {
                let (worker, queue, metrics) = (Arc::clone(shared), Arc::clone(self), Arc::clone(&metrics));
                let flight = brought.add(&shared.in_flight, &task.id);
                self.track(shared, supervise(worker, queue, metrics, task, flight, began, slots.pop()));
            }
            drop(earlier);
            if received > 0 {
                self.note_tasks();
                shared.pace.note_tasks();
            }
            if received < asked && !is_long {
                return;
            }
        }
    }

    fn track(&self, shared: &Shared, future: impl Future<Output = ()> + Send + 'static) {
        shared.tracker.spawn(self.tracker.track_future(future));
    }
}
