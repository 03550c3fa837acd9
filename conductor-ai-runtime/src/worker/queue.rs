//! One queue that is served, and the slots of its tasks.

use std::sync::Arc;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Handler, Shared};

pub(super) struct Queue<H> {
    pub task: String,
    pub domain: Option<String>,
    /// The server's name for it.
    pub name: String,
    pub handler: Arc<H>,
    pub wake: Notify,
    /// Ends the polling.
    pub stop: CancellationToken,
    /// Ends the tasks that still run, and hands them back.
    pub abort: CancellationToken,
    pub tracker: TaskTracker,
    slots: Arc<Semaphore>,
}

/// Room for one task, under the queue's limit and the worker's. Dropping it frees both.
pub(super) struct Slot {
    pub _permits: [OwnedSemaphorePermit; 2],
}

impl<H: Handler> Queue<H> {
    pub fn new(task: String, domain: Option<&str>, handler: H, shared: &Shared<H>) -> Self {
        Self {
            name: domain.map_or_else(|| task.clone(), |domain| format!("{domain}:{task}")),
            task,
            domain: domain.map(str::to_owned),
            handler: Arc::new(handler),
            wake: Notify::new(),
            stop: CancellationToken::new(),
            abort: shared.abort.child_token(),
            tracker: TaskTracker::new(),
            slots: Arc::new(Semaphore::new(shared.config.max_tasks_per_tool)),
        }
    }

    /// The queue's own slot comes first, so that a full queue holds none of the worker's.
    pub async fn slot(&self, shared: &Shared<H>) -> Option<Slot> {
        let own = Arc::clone(&self.slots).acquire_owned().await.ok()?;
        Some(Slot { _permits: [own, Arc::clone(&shared.slots).acquire_owned().await.ok()?] })
    }

    pub fn free_slot(&self, shared: &Shared<H>) -> Option<Slot> {
        let own = Arc::clone(&self.slots).try_acquire_owned().ok()?;
        Some(Slot { _permits: [own, Arc::clone(&shared.slots).try_acquire_owned().ok()?] })
    }
}
