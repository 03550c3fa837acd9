//! One queue that is served, and the slots of its tasks.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Handler, Shared};
use crate::lock;

const BETWEEN_FRUITLESS_POLLS: Duration = Duration::from_millis(250);

pub(super) struct Queue {
    pub task: String,
    pub domain: Option<String>,
    /// The server's name for it.
    pub name: String,
    /// The claims that have the same share it.
    pub key: String,
    pub handler: Arc<dyn Handler>,
    pub wake: Notify,
    /// Ends the polling.
    pub stop: CancellationToken,
    /// Ends the tasks that still run, and hands them back.
    pub abort: CancellationToken,
    pub tracker: TaskTracker,
    /// Its size when it was last woken, and that time, unless a poll has brought a task since.
    fruitless: Mutex<Option<(u64, Instant)>>,
    /// Its own, and those that it shares.
    slots: [Arc<Semaphore>; 2],
}

/// Room for one task, under the queue's limit and the worker's. Dropping it frees both.
pub(super) struct Slot {
    pub _permits: [OwnedSemaphorePermit; 2],
}

impl Queue {
    pub fn new(task: String, domain: Option<&str>, handler: Arc<dyn Handler>, shared: &Shared) -> Self {
        let limited_to = |limit| Arc::new(Semaphore::new(limit));
        let slots = if handler.is_work() {
            [limited_to(shared.config.max_tasks_per_tool), Arc::clone(&shared.slots)]
        } else {
            [shared.config.max_tasks; 2].map(limited_to)
        };
        let name = domain.map_or_else(|| task.clone(), |domain| format!("{domain}:{task}"));
        Self {
            key: handler.is_same_as(&()).map_or_else(crate::random_id, |_| name.clone()),
            name,
            task,
            domain: domain.map(str::to_owned),
            handler,
            wake: Notify::new(),
            stop: CancellationToken::new(),
            abort: shared.abort.child_token(),
            tracker: TaskTracker::new(),
            fruitless: Mutex::default(),
            slots,
        }
    }

    /// Has it polled if the server reports this `size`. That counts the tasks that are put off too.
    pub fn note_size(&self, size: u64) {
        let mut fruitless = lock(&self.fruitless);
        if fruitless.is_none_or(|(before, time)| before != size || time.elapsed() >= BETWEEN_FRUITLESS_POLLS)
        {
            *fruitless = Some((size, Instant::now()));
            if size > 0 {
                self.wake.notify_one();
            }
        }
    }

    pub fn note_tasks(&self) {
        *lock(&self.fruitless) = None;
    }

    /// The queue's own slot comes first, so that a full queue holds none of the worker's.
    pub async fn slot(&self) -> Option<Slot> {
        let [own, shared] = self.slots.clone();
        Some(Slot { _permits: [own.acquire_owned().await.ok()?, shared.acquire_owned().await.ok()?] })
    }

    pub fn free_slot(&self) -> Option<Slot> {
        let [own, shared] = self.slots.clone();
        Some(Slot { _permits: [own.try_acquire_owned().ok()?, shared.try_acquire_owned().ok()?] })
    }
}
