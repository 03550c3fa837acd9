//! Serves task queues. It knows tasks, and nothing of agents.
//!
//! One watcher asks the server which queues hold work, so an idle queue costs no request. Each
//! queue has a loop that reserves slots, polls for that many tasks and spawns them.

mod attempt;
mod contact;
mod in_flight;
mod lease;
mod pace;
mod polling;
mod queue;
mod supervise;
mod watcher;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use conductor_ai::__runtime::BoxFuture;
use serde_json::{Map, Value};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::attempt::{Attempt, panicked};
use self::contact::Contact;
use self::in_flight::InFlight;
use self::pace::Pace;
use self::queue::Queue;
use crate::client::{Api, Task};
use crate::{Config, lock, random_id};

/// Once the grace period is over, delivery gets this much longer.
const LAST_CHANCE: Duration = Duration::from_secs(3);

/// What serves the tasks of one queue.
pub(crate) trait Handler: Any + Send + Sync {
    /// Whether the two are one implementation, which a queue has only one of. `None` if it polls beside any other.
    fn is_same_as(&self, _other: &dyn Any) -> Option<bool> {
        None
    }

    /// Whether its tasks run the user's code, and so count towards the limits. Any other queue has `max_tasks` to itself.
    fn is_work(&self) -> bool {
        true
    }

    fn handle(self: Arc<Self>, task: Arc<Task>, attempt: Attempt) -> BoxFuture<Report>;
}

/// How an attempt ended.
pub(crate) enum Report {
    Done(Map<String, Value>),
    /// The handler has seen to the task itself.
    Kept,
    /// The same task comes back after `delay`, with this output.
    Retry {
        output: Map<String, Value>,
        reason: String,
        delay: Duration,
    },
    /// This worker cannot serve it, and another may. It comes back after `delay`, with this output.
    HandBack {
        output: Map<String, Value>,
        delay: Duration,
    },
    /// It is not yet its turn. It comes back after `delay`, with this output, and holds no slot until then.
    Postpone {
        output: Map<String, Value>,
        delay: Duration,
    },
    Failed {
        output: Map<String, Value>,
        reason: String,
    },
}

/// Whether a runtime can serve tasks, such as for a readiness probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// It hosts nothing at the moment.
    Idle,
    /// The engine answers its requests for work.
    Serving,
    /// Some of those fail, or none has been answered yet. It keeps trying.
    Disconnected,
}

pub(crate) struct Worker(Arc<Shared>);

struct Shared {
    api: Api,
    id: String,
    config: Config,
    slots: Arc<Semaphore>,
    queues: Mutex<Queues>,
    in_flight: InFlight,
    pace: Pace,
    /// Set while the server refuses to report its queues.
    long_polls: AtomicBool,
    contact: Contact,
    /// The parent of each queue's `abort`.
    abort: CancellationToken,
    tracker: TaskTracker,
}

struct Queues {
    /// By its key, with the number of claims on each.
    open: BTreeMap<String, (Arc<Queue>, usize)>,
    is_watched: bool,
}

/// Keeps queues served until it is dropped.
pub(crate) struct Claim {
    shared: Arc<Shared>,
    queues: Vec<Arc<Queue>>,
}

impl Worker {
    pub fn new(api: Api, config: Config) -> Self {
        Self(Arc::new(Shared {
            api,
            id: format!("conductor-ai-{}-{}", std::process::id(), &random_id()[..8]),
            slots: Arc::new(Semaphore::new(config.max_tasks)),
            config,
            queues: Mutex::new(Queues { open: BTreeMap::new(), is_watched: false }),
            in_flight: InFlight::default(),
            pace: Pace::new(),
            long_polls: AtomicBool::new(false),
            contact: Contact::default(),
            abort: CancellationToken::new(),
            tracker: TaskTracker::new(),
        }))
    }

    /// Serves each named task. The error is a name that another implementation is being served under.
    pub fn claim(
        &self,
        domain: Option<&str>,
        handlers: Vec<(String, Arc<dyn Handler>)>,
    ) -> Result<Claim, String> {
        let mut claim = Claim { shared: Arc::clone(&self.0), queues: Vec::new() };
        for (task, handler) in handlers {
            let wanted = Queue::new(task, domain, handler, &self.0);
            let mut queues = self.0.queues();
            let (queue, claims) = match queues.open.get_mut(&wanted.key) {
                Some((queue, _)) if queue.handler.is_same_as(&*wanted.handler as &dyn Any) != Some(true) => {
                    return Err(wanted.task);
                }
                Some(entry) => entry,
                None => queues.open.entry(wanted.key.clone()).or_insert((wanted.spawn(&self.0), 0)),
            };
            *claims += 1;
            claim.queues.push(Arc::clone(queue));
            if !std::mem::replace(&mut queues.is_watched, true) {
                self.0.tracker.spawn(watcher::watch(Arc::clone(&self.0)));
            }
        }
        Ok(claim)
    }

    /// Says that tasks are about to come, so that the queues are watched closely for a while.
    pub fn expect_work(&self) {
        self.0.pace.expect_work();
    }

    pub fn health(&self) -> Health {
        if self.0.queues().open.is_empty() {
            Health::Idle
        } else if self.0.contact.is_connected() {
            Health::Serving
        } else {
            Health::Disconnected
        }
    }

    /// Closes every queue, whoever has a claim on it, and drains them.
    pub async fn shutdown(&self) {
        for (queue, _) in std::mem::take(&mut self.0.queues().open).into_values() {
            queue.stop.cancel();
        }
        self.0.pace.expect_work();
        drain(&[(&self.0.tracker, &self.0.abort)], self.0.config.shutdown_grace).await;
    }
}

impl Shared {
    fn queues(&self) -> MutexGuard<'_, Queues> {
        lock(&self.queues)
    }

    fn uses_long_polls(&self) -> bool {
        self.long_polls.load(Ordering::Relaxed)
    }
}

impl Claim {
    /// Polls each queue once, which tells the server, and so other processes, that it is served.
    pub fn announce(&self) {
        self.queues.iter().for_each(|queue| queue.wake.notify_one());
    }

    /// Lets go, and waits for the tasks of the queues that nobody else has a claim on.
    pub async fn drain(mut self) {
        let closed = self.release();
        let parts: Vec<_> = closed.iter().map(|queue| (&queue.tracker, &queue.abort)).collect();
        drain(&parts, self.shared.config.shutdown_grace).await;
    }

    fn release(&mut self) -> Vec<Arc<Queue>> {
        let mut queues = self.shared.queues();
        let mut closed = std::mem::take(&mut self.queues);
        closed.retain(|queue| {
            match queues.open.get_mut(&queue.key).filter(|(open, _)| Arc::ptr_eq(open, queue)) {
                Some((_, claims @ 2..)) => {
                    *claims -= 1;
                    false
                }
                Some(_) => queues.open.remove(&queue.key).is_some(),
                None => true,
            }
        });
        for queue in &closed {
            queue.stop.cancel();
        }
        closed
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.release();
    }
}

/// Waits out the grace period, then has what still runs handed back.
async fn drain(parts: &[(&TaskTracker, &CancellationToken)], grace: Duration) {
    let finished = async || {
        for (tracker, _) in parts {
            tracker.close();
            tracker.wait().await;
        }
    };
    if tokio::time::timeout(grace, finished()).await.is_err() {
        for (_, abort) in parts {
            abort.cancel();
        }
        // A request can be stuck for much longer, such as behind a token source that hangs.
        drop(tokio::time::timeout(LAST_CHANCE + Duration::from_secs(1), finished()).await);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_request_that_hangs_holds_a_shutdown_four_seconds_past_its_grace() {
        let (tracker, abort, began) =
            (TaskTracker::new(), CancellationToken::new(), tokio::time::Instant::now());
        tracker.spawn(tokio::time::sleep(Duration::from_secs(3600)));
        drain(&[(&tracker, &abort)], Duration::from_secs(25)).await;
        assert_eq!((began.elapsed(), abort.is_cancelled()), (Duration::from_secs(29), true));
    }
}
