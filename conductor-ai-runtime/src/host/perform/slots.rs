//! Holds a runtime to `max_tasks` and `max_tasks_per_tool`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::worker::Attempt;
use crate::{Config, lock};

pub(crate) struct Slots {
    all: Arc<Semaphore>,
    /// By the name of each task that holds or awaits one.
    each: Mutex<HashMap<String, Weak<Semaphore>>>,
    per_task: usize,
}

impl Slots {
    pub fn new(config: &Config) -> Self {
        Self {
            all: Arc::new(Semaphore::new(config.max_tasks)),
            each: Mutex::default(),
            per_task: config.max_tasks_per_tool,
        }
    }

    /// The task's own slot comes first, so that a crowded one holds none of the runtime's.
    pub(super) async fn take(&self, task: &str) -> Attempt {
        let own = permit(self.of(task)).await;
        Attempt::holding([own, permit(Arc::clone(&self.all)).await])
    }

    fn of(&self, task: &str) -> Arc<Semaphore> {
        let mut each = lock(&self.each);
        each.get(task).and_then(Weak::upgrade).unwrap_or_else(|| {
            let fresh = Arc::new(Semaphore::new(self.per_task));
            each.retain(|_, slots| slots.strong_count() > 0);
            each.insert(task.to_owned(), Arc::downgrade(&fresh));
            fresh
        })
    }
}

async fn permit(slots: Arc<Semaphore>) -> OwnedSemaphorePermit {
    match slots.acquire_owned().await {
        Ok(permit) => permit,
        // Nothing closes them.
        Err(_) => std::future::pending().await,
    }
}
