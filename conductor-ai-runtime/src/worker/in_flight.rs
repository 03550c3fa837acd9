//! The tasks that this worker is busy with.
//!
//! The server's sweeper can queue a task again just as it is being handed out, so one can come twice.

use std::collections::HashSet;
use std::sync::Mutex;

use tokio::sync::Notify;

use crate::lock;

#[derive(Default)]
pub(super) struct InFlight {
    ids: Mutex<HashSet<String>>,
    left: Notify,
}

/// Keeps other copies of a task waiting until it is dropped.
pub(super) struct Entry<'a> {
    tasks: &'a InFlight,
    id: String,
}

impl InFlight {
    /// `None` if another copy is here.
    pub fn try_enter(&self, id: &str) -> Option<Entry<'_>> {
        lock(&self.ids).insert(id.to_owned()).then(|| Entry { tasks: self, id: id.to_owned() })
    }

    pub async fn enter(&self, id: &str) -> Entry<'_> {
        loop {
            let left = self.left.notified();
            if let Some(entry) = self.try_enter(id) {
                return entry;
            }
            left.await;
        }
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        lock(&self.tasks.ids).remove(&self.id);
        self.tasks.left.notify_waiters();
    }
}
