//! Asks, in one request, which queues hold work.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Shared;
use super::queue::Queue;

const PAUSE_IN_OUTAGE: Duration = Duration::from_millis(500);
/// A refusal may be a gateway's, and pass. So the question is put again, ever less often.
const FIRST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);
const MAX_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(60);

/// Runs until no queue is open.
pub(super) async fn watch(shared: Arc<Shared>) {
    let mut caller = shared.contact.caller();
    let (mut ask_at, mut pause_after_refusal) = (Instant::now(), FIRST_PAUSE_AFTER_REFUSAL);
    while let Some(open) = open_queues(&shared) {
        if shared.uses_long_polls() {
            // One that has been opened since the refusal has not begun to poll.
            for queue in &open {
                queue.wake.notify_one();
            }
            if Instant::now() < ask_at {
                shared.pace.pause().await;
                continue;
            }
        }
        let names: Vec<&str> = open.iter().map(|queue| queue.name.as_str()).collect();
        match shared.api.queue_sizes(&names).await {
            Ok(sizes) => {
                caller.note(None);
                if shared.long_polls.swap(false, Relaxed) {
                    tracing::info!("the server reports its queues again");
                    pause_after_refusal = FIRST_PAUSE_AFTER_REFUSAL;
                }
                for queue in &open {
                    queue.note_size(sizes.get(&queue.name).copied().unwrap_or(0));
                }
                shared.pace.pause().await;
            }
            Err(error)
                if shared.uses_long_polls()
                    || matches!(error.status(), Some(400 | 403..=406 | 410 | 414 | 501)) =>
            {
                // From here on, the polls tell whether the server is there.
                caller = shared.contact.caller();
                if !shared.long_polls.swap(true, Relaxed) {
                    tracing::info!(%error, "the server does not report its queues, so each is polled by itself");
                }
                ask_at = Instant::now() + pause_after_refusal;
                pause_after_refusal = (pause_after_refusal * 2).min(MAX_PAUSE_AFTER_REFUSAL);
            }
            Err(error) => {
                caller.note(Some(&error));
                tokio::time::sleep(PAUSE_IN_OUTAGE).await;
            }
        }
    }
}

/// With none, the watch is over, and the next claim begins another.
fn open_queues(shared: &Shared) -> Option<Vec<Arc<Queue>>> {
    let mut queues = shared.queues();
    queues.is_watched = !queues.open.is_empty();
    queues.is_watched.then(|| queues.open.values().map(|(queue, _)| Arc::clone(queue)).collect())
}
