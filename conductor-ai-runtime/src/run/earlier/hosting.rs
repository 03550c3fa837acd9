//! Keeps a run's workers up for as long as the run lasts.

use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::{Job, agent_spec};
use conductor_ai::Agent;
use tokio::runtime::Handle;

use super::pulse::until_ended;
use super::tasks::{Desk, Host};
use crate::engine::conductor::Conductor;
use crate::engine::conductor::keys::{is_own_domain, queue_domain};
use crate::protocol::stamp::Stamp;
use crate::run::refusals::{of_another_agent, of_another_domain};
use crate::worker::{Claim, Handler};
use crate::{Error, ErrorKind, Result, lock};

/// The queues of one run.
pub(super) struct Crew {
    engine: Arc<Conductor>,
    agent: Agent,
    domain: Option<String>,
    claim: Mutex<Option<Claim>>,
}

/// Shared by the clones of a handle. If they all go before the run has ended, a task takes over.
pub(in crate::run) struct Hosting {
    crew: Crew,
    execution_id: String,
    executor: Handle,
}

/// What serves each task that such a run of `agent` hands out. Another program's agent may call its tools by these too.
pub(in crate::run) fn handlers(engine: &Conductor, agent: &Agent) -> Vec<(String, Arc<dyn Handler>)> {
    let (spec, desk) = (agent_spec(agent), Desk::new(&engine.site.kit, &engine.api));
    let host = |job: Job| (job.task, Arc::new(Host::new(job.duty, &desk)) as Arc<dyn Handler>);
    [spec.jobs(), spec.jobs_of_earlier_runs()].into_iter().flatten().filter(Job::is_local).map(host).collect()
}

/// Serves the queues of the run with this `id`, until it has ended.
pub(in crate::run) async fn attach(engine: &Arc<Conductor>, agent: &Agent, id: &str) -> Result<Arc<Hosting>> {
    let record = engine.api.record(id).await.map_err(|error| error.of_run(id))?;
    let (domain, own) = (queue_domain(&record), engine.site.config.domain.as_deref());
    if record.name() != agent.name() {
        return Err(of_another_agent(id, record.name(), agent));
    }
    // Its queues are those of all runs in its domain, which this runtime must not take.
    let has_queues = domain.is_some() || !Stamp::of(&record.definition).tasks.is_empty();
    if has_queues && domain != own && !domain.is_some_and(is_own_domain) {
        return Err(of_another_domain(id, domain.unwrap_or_default()));
    }
    engine.deployer.define_tasks(agent).await?;
    Ok(Crew::new(engine, agent, domain.or(own).map(str::to_owned))?.host(id))
}

impl Crew {
    fn new(engine: &Arc<Conductor>, agent: &Agent, domain: Option<String>) -> Result<Self> {
        engine.site.check_is_up()?;
        let claim = engine.worker.claim(domain.as_deref(), handlers(engine, agent)).map_err(|task| {
            let message = format!(
                "this runtime already serves `{task}` with other code, options or another instance, and in a run of an \
                 earlier release a name is one queue; build the agent once and share it"
            );
            Error::new(ErrorKind::NotServed, message)
        })?;
        Ok(Self { engine: Arc::clone(engine), agent: agent.clone(), domain, claim: Mutex::new(Some(claim)) })
    }

    /// For a run that has started.
    pub fn host(self, execution_id: &str) -> Arc<Hosting> {
        self.engine.worker.expect_work();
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
    pub(super) fn again(&self) -> Result<Crew> {
        Crew::new(&self.crew.engine, &self.crew.agent, self.crew.domain.clone())
    }

    /// Completes when the run has ended, or the runtime has shut down.
    fn end(&self) -> impl Future<Output = Option<()>> + use<> {
        let (api, shutdown) = (&self.crew.engine.api, &self.crew.engine.site.shutdown);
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
