//! Keeps a run's workers up for as long as the run lasts.

use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::patience::patiently;
use super::pulse::Pulse;
use super::watch::Watch;
use crate::client::Api;
use crate::host::Host;
use crate::worker::Claim;
use crate::{ErrorKind, lock};

/// Shared by the clones of a handle. If they all go before the run has ended, a task takes over.
pub(super) struct Hosting {
    pub api: Api,
    pub execution_id: String,
    pub claim: Mutex<Option<Claim<Host>>>,
    pub shutdown: CancellationToken,
    pub executor: Handle,
}

impl Hosting {
    /// For when the run is known to have ended.
    pub fn release(&self) {
        drop(lock(&self.claim).take());
    }

    /// Lets go when the run ends, even if its handle is kept and never asked.
    pub fn release_at_end(self: Arc<Self>) {
        let end = self.end();
        tokio::spawn(async move {
            end.await;
            self.release();
        });
    }

    /// Completes when the run has ended, or the runtime has shut down.
    fn end(&self) -> impl Future<Output = Option<()>> + use<> {
        let (api, id) = (self.api.clone(), self.execution_id.clone());
        self.shutdown.clone().run_until_cancelled_owned(async move {
            let (mut pulse, mut watch) = (Pulse::new(&api, &id), Watch::new(&api, &id));
            // Only a clear end counts: a run whose workers left after one odd reply would wait for ever.
            let is_over = async || match patiently(|| api.standing(&id)).await {
                Ok(run) => run.status.has_ended(),
                Err(error) => error.kind() == ErrorKind::NotFound,
            };
            while !is_over().await {
                pulse.find_stalls(&mut watch).await;
                pulse.next_milestone().await;
            }
        })
    }
}

impl Drop for Hosting {
    fn drop(&mut self) {
        let Some(claim) = lock(&self.claim).take() else { return };
        let end = self.end();
        self.executor.spawn(async move {
            end.await;
            drop(claim);
        });
    }
}
