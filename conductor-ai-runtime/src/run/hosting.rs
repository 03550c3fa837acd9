//! Keeps a run's workers up for as long as the run lasts.

use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::Job;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::keys::is_own_domain;
use super::pulse::until_ended;
use crate::client::Api;
use crate::host::{self, Host, Kit};
use crate::worker::{Claim, Worker};
use crate::{Config, Error, ErrorKind, Result, lock};

/// What the clones of a runtime or a client share to serve tasks.
#[derive(Clone)]
pub(super) struct Workers {
    pub api: Api,
    pub worker: Arc<Worker<Host>>,
    pub kit: Arc<Kit>,
    pub shutdown: CancellationToken,
}

/// The queues of one run, which are served from before it starts.
pub(super) struct Crew {
    workers: Workers,
    jobs: Vec<Job>,
    domain: Option<String>,
    claim: Mutex<Option<Claim<Host>>>,
}

/// Shared by the clones of a handle. If they all go before the run has ended, a task takes over.
pub(super) struct Hosting {
    crew: Crew,
    execution_id: String,
    executor: Handle,
}

impl Workers {
    /// It starts nothing, and needs no executor, until a claim is made.
    pub fn new(api: Api, config: Config, kit: Kit) -> Self {
        let worker = Arc::new(Worker::new(api.clone(), config));
        Self { api, worker, kit: Arc::new(kit), shutdown: CancellationToken::new() }
    }

    /// Fails if this process lacks a key or a feature that one of `jobs` needs.
    pub async fn check(&self, jobs: &[Job]) -> Result<()> {
        for job in jobs {
            host::check(&job.duty, &self.kit).await?;
        }
        Ok(())
    }

    pub fn claim(&self, jobs: &[Job], domain: Option<&str>) -> Result<Claim<Host>> {
        if self.shutdown.is_cancelled() {
            return Err(Error::new(ErrorKind::NotServed, "this runtime has been shut down; make a new one"));
        }
        let host = |job: &Job| (job.task.clone(), Host::new(job.duty.clone(), Arc::clone(&self.kit)));
        self.worker.claim(domain, jobs.iter().filter(|job| job.is_local()).map(host).collect()).map_err(|task| {
            let message = format!(
                "this runtime already serves `{task}` with other code, options or another instance, and a name \
                 is one queue; rename one, or build the agent once and share it"
            );
            Error::new(ErrorKind::NotServed, message)
        })
    }

    pub fn crew(&self, jobs: Vec<Job>, domain: Option<String>) -> Result<Crew> {
        let claim = Some(self.claim(&jobs, domain.as_deref())?).filter(|_| jobs.iter().any(Job::is_local));
        Ok(Crew { workers: self.clone(), jobs, domain, claim: Mutex::new(claim) })
    }
}

impl Crew {
    /// For a run that has started.
    pub fn host(self, execution_id: &str) -> Arc<Hosting> {
        self.workers.worker.expect_work();
        let hosting = Arc::new(Hosting {
            crew: self,
            execution_id: execution_id.to_owned(),
            executor: Handle::current(),
        });
        // No other run will have a use for this one's queues, so they go even if its handle is kept and never asked.
        if hosting.crew.domain.as_deref().is_some_and(is_own_domain) {
            let (end, hosting) = (hosting.end(), Arc::clone(&hosting));
            tokio::spawn(async move {
                end.await;
                hosting.release();
            });
        }
        hosting
    }
}

impl Hosting {
    /// For when the run is known to have ended.
    pub fn release(&self) {
        drop(lock(&self.crew.claim).take());
    }

    /// The same queues afresh, for a run that is to go on after its end.
    pub fn again(&self) -> Result<Crew> {
        self.crew.workers.crew(self.crew.jobs.clone(), self.crew.domain.clone())
    }

    /// Completes when the run has ended, or the runtime has shut down.
    fn end(&self) -> impl Future<Output = Option<()>> + use<> {
        let Workers { api, shutdown, .. } = &self.crew.workers;
        shutdown.clone().run_until_cancelled_owned(until_ended(api.clone(), self.execution_id.clone()))
    }
}

impl Drop for Hosting {
    fn drop(&mut self) {
        let Some(claim) = lock(&self.crew.claim).take() else { return };
        let end = self.end();
        self.executor.spawn(async move {
            end.await;
            drop(claim);
        });
    }
}
