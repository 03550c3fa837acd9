//! The hold that this worker has on one task.
//!
//! The server applies an update without a lock. One that meets the timeout of a lease, as after an
//! outage, revives the task beside its retry. If that task then ends, the run goes on with the retry's
//! output, which is still empty. So after a lapse, a task is finished only if it has no retry.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::Result;
use crate::client::{Api, TaskUpdate};

/// A worker is never told of a cancellation, so it asks at least this often.
pub(super) const MAX_RENEWAL_INTERVAL: Duration = Duration::from_secs(3);
/// After this, the server answers a prod without having made a decision.
const SERVERS_WAIT_FOR_LOCK: Duration = Duration::from_millis(500);
const MAX_PRODS: u32 = 3;

pub(super) struct Lease<'a> {
    api: &'a Api,
    unchanged: &'a TaskUpdate,
    term: Duration,
    /// Held during a renewal.
    renewals: Mutex<Renewals>,
}

struct Renewals {
    /// When the latest one that the server has confirmed was sent.
    latest: Instant,
    may_have_lapsed: bool,
}

impl<'a> Lease<'a> {
    /// A lease of no `seconds` never ends.
    pub fn new(api: &'a Api, unchanged: &'a TaskUpdate, seconds: u64, polled_at: Instant) -> Self {
        let term = if seconds == 0 { Duration::MAX } else { Duration::from_secs(seconds) };
        let renewals = Mutex::new(Renewals { latest: polled_at, may_have_lapsed: false });
        Self { api, unchanged, term, renewals }
    }

    /// Returns once the task is no longer ours to finish.
    pub async fn keep(&self) {
        let interval = (self.term / 3).min(MAX_RENEWAL_INTERVAL);
        let mut next = Instant::now();
        loop {
            next = (next + interval).max(Instant::now());
            tokio::time::sleep_until(next).await;
            let is_lost = Box::pin(async {
                let mut renewals = self.renewals.lock().await;
                drop(self.renew(&mut renewals).await);
                self.api.task(&self.unchanged.task_id).await.is_ok_and(|task| !task.status.is_open())
            });
            // A request that stalls must not make the next renewal late.
            if tokio::time::timeout(interval, is_lost).await == Ok(true) {
                return;
            }
        }
    }

    /// The server writes a renewed task back as it has read it, which could undo a result.
    pub async fn await_renewal(&self) {
        drop(self.renewals.lock().await);
    }

    /// Whether a result may be sent now. It makes no request while the lease has a third left.
    pub async fn secure(&self) -> Result<bool> {
        let mut renewals = self.renewals.lock().await;
        if renewals.latest.elapsed() > self.term / 3 * 2 {
            Box::pin(self.renew(&mut renewals)).await?;
        }
        Ok(!(renewals.may_have_lapsed && Box::pin(self.is_replaced()).await?))
    }

    async fn renew(&self, renewals: &mut Renewals) -> Result<()> {
        let sent_at = Instant::now();
        self.api.renew_lease(self.unchanged).await?;
        renewals.may_have_lapsed |= renewals.latest.elapsed() >= self.term;
        renewals.latest = sent_at;
        Ok(())
    }

    /// For a lease that has been renewed, so that no new timeout can begin.
    async fn is_replaced(&self) -> Result<bool> {
        let TaskUpdate { workflow_instance_id: run, task_id, .. } = self.unchanged;
        // A decision that is timing the task out holds the run's lock, which a quick prod has had since.
        for _ in 0..MAX_PRODS {
            let began = Instant::now();
            self.api.prod(run).await;
            if began.elapsed() < SERVERS_WAIT_FOR_LOCK {
                break;
            }
        }
        match self.api.has_retry(run, task_id).await {
            // A worker that may not read runs must still deliver.
            Err(error) if !error.is_retryable() => Ok(false),
            has_retry => has_retry,
        }
    }
}
