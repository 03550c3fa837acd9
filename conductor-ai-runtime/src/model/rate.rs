//! Holds this process to a model's `requests_per_minute`.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use conductor_ai::__runtime::ModelSpec;
use conductor_ai::provider::Live;
use tokio::time::Instant;

use crate::lock;

/// A queue that has let its turn pass by this much has been cancelled, or taken by other workers.
const ABANDONED_AFTER: Duration = Duration::from_secs(5);

/// By the name and the base URL of each model.
static GATES: Mutex<BTreeMap<(String, Option<String>), Gate>> = Mutex::new(BTreeMap::new());

struct Gate {
    /// When the next request may be sent.
    opens: Instant,
    /// When the last of those that have been told to wait will have had its turn.
    queue_ends: Instant,
}

/// Lets a request be sent now, or else says when to ask again. One that `has_queued` is not sent to the back again.
pub(crate) fn admit(model: &ModelSpec, has_queued: bool) -> Result<(), Duration> {
    let Some(rate) = model.requests_per_minute else { return Ok(()) };
    let (now, interval) = (Instant::now(), Duration::from_secs(60) / rate.max(1));
    let mut gates = lock(&GATES);
    let gate = gates
        .entry((model.name.clone(), model.base_url.clone()))
        .or_insert(Gate { opens: now, queue_ends: now });
    gate.admit(now, interval, has_queued)
}

/// For a further request of an attempt that has begun. It tells `live` that the call has not stalled.
pub(super) async fn wait(model: &ModelSpec, live: &Live) {
    while let Err(pause) = admit(model, true) {
        tokio::time::sleep(pause.min(Duration::from_secs(1))).await;
        live.text("");
    }
}

impl Gate {
    fn admit(&mut self, now: Instant, interval: Duration, has_queued: bool) -> Result<(), Duration> {
        if now >= self.opens {
            if now > self.opens + ABANDONED_AFTER {
                self.queue_ends = now;
            }
            self.opens = now + interval;
            return Ok(());
        }
        if has_queued {
            return Err(self.opens - now);
        }
        let turn = self.queue_ends.max(self.opens);
        self.queue_ends = turn + interval;
        Err(turn - now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_is_spread_evenly_and_one_that_has_left_holds_nobody_up() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut gate = Gate { opens: start, queue_ends: start };
        let waits: Vec<_> = (0..100)
            .map(|_| gate.admit(start, second, false).err().map_or(0, |wait| wait.as_secs()))
            .collect();
        assert_eq!(waits, (0..100).collect::<Vec<_>>());
        // Two that come back late still keep their distance.
        assert_eq!([0; 2].map(|_| gate.admit(start + 2 * second, second, true)), [Ok(()), Err(second)]);
        assert_eq!([0; 2].map(|_| gate.admit(start + 20 * second, second, false)), [Ok(()), Err(second)]);
    }
}
