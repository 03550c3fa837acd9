//! Says when a run is worth another look.
//!
//! The server's event stream misses events, repeats them and outlives its run, so it serves only as
//! a hint. What a run has done is always read from its record, which a timer also prompts.

use std::time::Duration;

use backon::Retryable;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::time::Instant;

use crate::client::{Api, patient_backoff};
use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// A run that ends within this needs no look but its last.
const FIRST_PAUSE_WITH_HINTS: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE_WITH_HINTS: Duration = Duration::from_secs(4);
const RECONNECT_AFTER: Duration = Duration::from_secs(2);

/// The events after which a run may have ended or begun to wait.
pub(super) const MILESTONES: &[&str] = &["done", "error", "waiting"];

pub(super) struct Pulse {
    api: Api,
    execution_id: String,
    hints: Option<BoxStream<'static, String>>,
    connect_at: Instant,
    pause: Duration,
}

impl Pulse {
    pub fn new(api: &Api, execution_id: &str) -> Self {
        let (api, execution_id) = (api.clone(), execution_id.to_owned());
        Self { api, execution_id, hints: None, connect_at: Instant::now(), pause: FIRST_PAUSE_WITH_HINTS }
    }

    /// Waits for one of the `wanted` events, whose type it gives, or until it is time to look anyway.
    pub async fn next(&mut self, wanted: &[&str]) -> Option<String> {
        if self.hints.is_none() && self.connect_at <= Instant::now() {
            self.connect_at = Instant::now() + RECONNECT_AFTER;
            let connection = tokio::time::timeout(RECONNECT_AFTER, self.api.event_types(&self.execution_id));
            self.hints = connection.await.ok().and_then(Result::ok);
        }
        let pause = self.pause.min(if self.hints.is_some() { MAX_PAUSE_WITH_HINTS } else { MAX_PAUSE });
        self.pause = pause * 2;
        let hint = tokio::time::timeout(pause, async {
            while let Some(hints) = &mut self.hints {
                match hints.next().await {
                    Some(event) if wanted.contains(&event.as_str()) => return event,
                    Some(_) => {}
                    None => self.hints = None,
                }
            }
            std::future::pending().await
        });
        // An event can come just before the record shows it.
        hint.await.ok().inspect(|_| self.pause = FIRST_PAUSE)
    }
}

/// Rides out an outage of any length, which is logged once.
pub(super) async fn patiently<T, Fut: Future<Output = Result<T>>>(request: impl FnMut() -> Fut) -> Result<T> {
    let mut is_logged = false;
    let log = |error: &Error, _| {
        if !std::mem::replace(&mut is_logged, true) {
            tracing::warn!(%error, "cannot read the run; retrying until it works");
        }
    };
    request.retry(patient_backoff()).when(Error::is_retryable).notify(log).await
}
