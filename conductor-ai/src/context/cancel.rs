//! Tells running user code that its result is no longer wanted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use event_listener::Event;

/// A flag that can be awaited on any executor.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<(AtomicBool, Event)>);

impl Cancellation {
    /// Raises the flag, for good.
    pub fn cancel(&self) {
        self.0.0.store(true, Ordering::SeqCst);
        self.0.1.notify(usize::MAX);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.0.load(Ordering::SeqCst)
    }

    /// Waits for the flag.
    pub async fn cancelled(&self) {
        // Listening first, so that a cancellation right after the check is not missed.
        let listener = self.0.1.listen();
        if !self.is_cancelled() {
            listener.await;
        }
    }
}
