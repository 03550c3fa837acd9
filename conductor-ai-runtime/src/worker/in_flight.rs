//! The tasks that this worker is busy with.
//!
//! The server's sweeper can queue a task again just as it is being handed out, so one can come twice. The poll that
//! brings the copy takes no lock, so it may return after the first has ended, and may even undo that one's result.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::client::TaskUpdate;
use crate::lock;

#[derive(Clone, Default)]
pub(super) struct InFlight(Arc<Mutex<HashMap<String, Weak<Flight>>>>);

/// What all copies of a task share.
pub(super) struct Flight {
    /// Held by the one whose turn it is.
    pub fate: tokio::sync::Mutex<Fate>,
    id: String,
    all: InFlight,
}

pub(super) enum Fate {
    New,
    /// It may have been abandoned, or put back in its queue.
    Begun,
    Ended(TaskUpdate),
}

/// The tasks that the polls of one queue have brought.
#[derive(Default)]
pub(super) struct Brought(Vec<Weak<Flight>>);

impl Brought {
    /// A poll keeps these while it is out, so that a copy in its reply finds what has become of the first.
    pub fn in_flight(&mut self) -> Vec<Arc<Flight>> {
        self.0.retain(|flight| flight.strong_count() > 0);
        self.0.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn add(&mut self, all: &InFlight, id: &str) -> Arc<Flight> {
        let mut known = lock(&all.0);
        let flight = known.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            Arc::new(Flight { fate: Fate::New.into(), id: id.to_owned(), all: all.clone() })
        });
        known.insert(id.to_owned(), Arc::downgrade(&flight));
        self.0.push(Arc::downgrade(&flight));
        flight
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        let mut known = lock(&self.all.0);
        if known.get(&self.id).is_some_and(|flight| flight.strong_count() == 0) {
            known.remove(&self.id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_ends_during_a_poll_is_remembered_until_that_returns() {
        let (all, mut brought) = (InFlight::default(), Brought::default());
        let first = brought.add(&all, "a");
        let during_poll = brought.in_flight();
        *first.fate.try_lock().unwrap() = Fate::Ended(TaskUpdate::default());
        drop(first);
        let copy = brought.add(&all, "a");
        drop(during_poll);
        assert!(matches!(*copy.fate.try_lock().unwrap(), Fate::Ended(_)));

        drop(copy);
        assert!(brought.in_flight().is_empty() && lock(&all.0).is_empty());
    }
}
