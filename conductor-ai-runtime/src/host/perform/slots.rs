//! Holds a runtime to `max_tasks`, `max_tasks_per_tool` and `file_memory`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::worker::Attempt;
use crate::{Config, lock};

pub(crate) struct Slots {
    all: Arc<Semaphore>,
    /// By the name of each task that holds or awaits one.
    each: Mutex<HashMap<String, Weak<Semaphore>>>,
    per_task: usize,
    /// For the files that are being stored, and apart from that for those that are being used. A model may take minutes.
    pub(super) storing: Memory,
    pub(super) using: Memory,
}

/// Counts KiB.
pub(super) struct Memory {
    free: Semaphore,
    all: u32,
}

impl Memory {
    fn new(bytes: usize) -> Self {
        let all = u32::try_from(bytes / 1024).unwrap_or(u32::MAX).min(u32::MAX >> 3);
        Self { free: Semaphore::new(all as usize), all }
    }

    /// Waits for its turn. One who needs more than all of it goes alone.
    pub async fn take(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        let wanted = u32::try_from(bytes.div_ceil(1024)).unwrap_or(u32::MAX).min(self.all);
        if wanted == 0 { None } else { self.free.acquire_many(wanted).await.ok() }
    }
}

impl Slots {
    pub fn new(config: &Config) -> Self {
        Self {
            all: Arc::new(Semaphore::new(config.max_tasks)),
            each: Mutex::default(),
            per_task: config.max_tasks_per_tool,
            storing: Memory::new(config.file_memory),
            using: Memory::new(config.file_memory),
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
