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
    /// Whether another copy was here first.
    pub has_waited: bool,
}

impl InFlight {
    pub async fn enter(&self, id: &str) -> Entry<'_> {
        let mut has_waited = false;
        loop {
            let left = self.left.notified();
            if lock(&self.ids).insert(id.to_owned()) {
                return Entry { tasks: self, id: id.to_owned(), has_waited };
            }
            has_waited = true;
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
