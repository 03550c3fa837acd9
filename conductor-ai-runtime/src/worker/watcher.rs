//! Asks, in one request, which queues hold work.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Shared;

const PAUSE_IN_OUTAGE: Duration = Duration::from_millis(500);

/// Runs until no queue is open.
pub(super) async fn watch<H>(shared: Arc<Shared<H>>) {
    loop {
        let open: Vec<_> = {
            let mut queues = shared.queues();
            queues.is_watched = !queues.open.is_empty() && !shared.uses_long_polls();
            if !queues.is_watched {
                return queues.open.values().for_each(|(queue, _)| queue.wake.notify_one());
            }
            queues.open.values().map(|(queue, _)| Arc::clone(queue)).collect()
        };
        let names: Vec<&str> = open.iter().map(|queue| queue.name.as_str()).collect();
        match shared.api.queue_sizes(&names).await {
            Ok(sizes) => {
                shared.note_contact(None);
                let busy = open.iter().filter(|queue| sizes.get(&queue.name).is_some_and(|size| *size > 0));
                busy.for_each(|queue| queue.wake.notify_one());
                shared.pace.pause().await;
            }
            Err(error) if matches!(error.status(), Some(400 | 403..=406 | 410 | 414 | 501)) => {
                tracing::info!(%error, "the server does not report its queues, so each is polled by itself");
                shared.long_polls.store(true, Ordering::Relaxed);
            }
            Err(error) => {
                shared.note_contact(Some(&error));
                tokio::time::sleep(PAUSE_IN_OUTAGE).await;
            }
        }
    }
}
