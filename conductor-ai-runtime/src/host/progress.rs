//! Sends what a tool says of its progress to the run's event stream.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Harness;
use crate::protocol::limits::MAX_PROGRESS_CHARS;

/// What comes meanwhile is sent as one event, of which the server keeps 200.
const BETWEEN_EVENTS: Duration = Duration::from_millis(100);
/// Of more than this in one event, the earliest are dropped.
const MAX_NOTES: usize = 20;

/// The latest texts, each after its number.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes(watch::Sender<VecDeque<(u64, String)>>);

impl Notes {
    pub fn add(&self, text: String) {
        // By the clock, so that another attempt goes on from there.
        let now = SystemTime::UNIX_EPOCH.elapsed().ok().and_then(|now| u64::try_from(now.as_micros()).ok());
        self.0.send_modify(|notes| {
            let next = notes.back().map_or(1, |(number, _)| number + 1).max(now.unwrap_or(0));
            notes.push_back((next, text));
            notes.drain(..notes.len().saturating_sub(MAX_NOTES));
        });
    }

    /// Passes them on, masked, for as long as the call is `running`.
    pub async fn sent_during<T, Sending: Future<Output = ()>>(
        &self,
        harness: &Harness,
        pass_on: impl Fn(Vec<(u64, String)>) -> Sending,
        running: impl Future<Output = T>,
    ) -> T {
        let ended = CancellationToken::new();
        let call = async {
            let _ends = ended.drop_guard_ref();
            running.await
        };
        let sending = async {
            let (mut notes, mut sent) = (self.0.subscribe(), 0);
            loop {
                let has_more = notes.wait_for(|notes| notes.back().is_some_and(|(number, _)| *number > sent));
                ended.run_until_cancelled(async { drop(has_more.await) }).await;
                let is_last = ended.is_cancelled();
                let new: Vec<_> =
                    notes.borrow().iter().filter(|(number, _)| *number > sent).cloned().collect();
                if let Some((number, _)) = new.last() {
                    sent = *number;
                    let mask = harness.mask();
                    let shown = |text: &str| mask.text(text).chars().take(MAX_PROGRESS_CHARS).collect();
                    pass_on(new.iter().map(|(number, text)| (*number, shown(text))).collect()).await;
                }
                if is_last {
                    return;
                }
                ended.run_until_cancelled(tokio::time::sleep(BETWEEN_EVENTS)).await;
            }
        };
        // In this order, so that a large result does not wait in memory for another turn of the executor.
        futures_util::future::join(call, sending).await.0
    }
}
