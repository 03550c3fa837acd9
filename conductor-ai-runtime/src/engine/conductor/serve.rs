//! Serves all the runs of some agents that nobody else drives: new ones, those whose wait is over, and a dead process's.

use std::sync::Arc;
use std::time::Duration;

use conductor_ai::__runtime::BoxFuture;
use serde_json::Map;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::book::Book;
use super::claim::Claim;
use super::holding::is_gone;
use super::mirror::Role;
use super::page::Head;
use super::root::{Note, Root, seconds_until};
use super::{Conductor, bell, patrol};
use crate::client::{Task, TaskRecord};
use crate::deploy::current_choice;
use crate::engine::Served;
use crate::engine::driver::{Claim as _, Stay};
use crate::journal::{End, now};
use crate::machine::Mail;
use crate::worker::{self, Attempt, Handler, Report};
use crate::workflow::root::{SHIFT, shift_task};
use crate::{ErrorKind, Outcome, Result};

/// A run that needs other code is handed back so often, a second apart, for a process that has it.
const MAX_HAND_BACKS: u32 = 60;
const AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Takes the shifts of one agent.
struct Post {
    engine: Arc<Conductor>,
    served: Served,
    stop: CancellationToken,
    drivers: TaskTracker,
}

/// Why this process does not serve a run.
enum Unfit {
    /// Another build is meant to.
    Leaves(String),
    /// This one is, and lacks some of its code.
    Lacks(String),
}

impl Conductor {
    /// It polls for the `other_tasks` too.
    pub async fn serve(
        self: &Arc<Self>,
        agents: Vec<Served>,
        other_tasks: Vec<(String, Arc<dyn Handler>)>,
        shutdown: impl Future,
    ) -> Result<()> {
        let (stop, drivers) = (self.site.shutdown.child_token(), TaskTracker::new());
        let (_stops, mut queues) = (stop.drop_guard_ref(), Vec::new());
        let post = |served: &Served| {
            let post = Post {
                engine: Arc::clone(self),
                served: served.clone(),
                stop: stop.clone(),
                drivers: drivers.clone(),
            };
            (shift_task(&served.version.program.name), Arc::new(post) as Arc<dyn Handler>)
        };
        let serving = async {
            // It is current by the time that `health` says that it is served.
            for served in &agents {
                self.deployer.make_current(&served.version.deployment, Some(self.site.build())).await?;
            }
            for queue in agents.iter().map(post).chain(other_tasks) {
                match self.worker.claim(self.site.config.domain.as_deref(), vec![queue]) {
                    Ok(claim) => queues.push(claim),
                    Err(task) => tracing::warn!(
                        task,
                        "two implementations have this name, and other programs' calls reach the first"
                    ),
                }
            }
            queues.iter().for_each(worker::Claim::announce);
            stop.run_until_cancelled(patrol::patrol(self, &agents)).await;
            Ok(())
        };
        let served = tokio::select! {
            served = serving => served,
            _ = shutdown => Ok(()),
        };
        stop.cancel();
        futures_util::future::join_all(queues.into_iter().map(worker::Claim::drain)).await;
        drivers.close();
        drivers.wait().await;
        served
    }
}

impl Handler for Post {
    fn is_work(&self) -> bool {
        false
    }

    fn handle(self: Arc<Self>, task: Arc<Task>, attempt: Attempt) -> BoxFuture<Report> {
        Box::pin(async move {
            let taken = match task.input_data.get("run").and_then(|run| run.as_str()) {
                Some(run) if !task.reference_task_name.starts_with(SHIFT) => self.sound_alarm(run).await,
                _ => self.take(&task, attempt).await,
            };
            taken.unwrap_or_else(|error| {
                if error.kind() == ErrorKind::NotFound {
                    return Report::Done(Map::new());
                }
                tracing::warn!(%error, "a run cannot be taken up, and goes back to its queue");
                let delay = if error.is_retryable() { AFTER_FAILURE } else { self.engine.terms.whole };
                Report::HandBack { output: task.output_data.clone(), delay }
            })
        })
    }
}

impl Post {
    async fn sound_alarm(&self, run: &str) -> Result<Report> {
        let deadline = self.engine.deliver(run, None, None).await?.0.row.standing.deadline;
        // This machine's clock may be behind the server's.
        Ok(match deadline.filter(|deadline| seconds_until(*deadline) <= self.engine.terms.whole.as_secs()) {
            Some(deadline) => {
                Report::HandBack { output: Map::new(), delay: Duration::from_secs(seconds_until(deadline)) }
            }
            None => Report::Done(Map::new()),
        })
    }

    /// The driver keeps the `attempt`, so that no more shifts are asked for than there is room for.
    async fn take(&self, task: &Task, attempt: Attempt) -> Result<Report> {
        let known = self.engine.shelf.get(&task.workflow_instance_id);
        if known.as_deref().is_some_and(Book::is_being_finished) {
            return Ok(Report::Kept);
        }
        // Its next renewal puts the shift back.
        if let Some(holder) = known.and_then(|book| book.head().0.holder).filter(bell::is_here) {
            if task.iteration > 1 {
                bell::ring_here(&holder.token);
            }
            return Ok(Report::Kept);
        }
        let (api, (book, mut root)) = (&self.engine.api, self.engine.look(&task.workflow_instance_id).await?);
        loop {
            let (head, pages) = book.head();
            let shift = root.open_shift().filter(|shift| shift.task_id == task.id && !head.has_ended());
            let is_due = head.standing.wake.is_some_and(|wake| wake < now() + Claim::LINGER);
            let Some(shift) = shift.filter(|_| is_due || head.holder.is_some()) else {
                return book.mirror(api, Role::Leaver).await.map(|_| Report::Kept);
            };
            if let Some((note, seconds)) = self.last_chance(&book, &head, pages, task).await {
                return self.hand_back(&book, &root, shift, &note, seconds).await;
            }
            let earlier = Note::of(&shift.output_data).handed_back.map(|(_, count)| count);
            let (reason, count) = match self.unfit(&book, &head).await? {
                Some(Unfit::Lacks(reason)) if earlier >= Some(MAX_HAND_BACKS) => {
                    let halt = Mail::Halt(End::new(Outcome::Failed, reason));
                    return self.engine.deliver(&book.row.id, Some(halt), None).await.map(|_| Report::Kept);
                }
                Some(Unfit::Lacks(reason)) => (reason, earlier.unwrap_or(0) + 1),
                Some(Unfit::Leaves(reason)) => (reason, earlier.unwrap_or(0)),
                None => {
                    if let Some(claim) = self.engine.claim(&book, pages).await? {
                        // Runs that are queued must not keep out those that they wait for.
                        self.drive(claim, book.journal().0.run.behind().is_none().then_some(attempt));
                        return Ok(Report::Kept);
                    }
                    root = book.look(api).await?;
                    continue;
                }
            };
            if earlier.is_none() {
                tracing::warn!(reason, "the run is handed back for another process");
            }
            // Its holder has had its chance.
            let note = Note { handed_back: Some((reason, count)), is_offered: true, ..Note::at(pages) };
            return self.hand_back(&book, &root, shift, &note, 1).await;
        }
    }

    fn drive(&self, claim: Claim, attempt: Option<Attempt>) {
        let driving = claim.drive(self.served.clone(), Stay::WhileBusy(self.stop.clone()));
        self.engine.site.tasks.spawn(self.drivers.track_future(async move {
            let _room = attempt;
            driving.await;
        }));
    }

    /// The note and the delay with which the shift goes back, if its run has a holder that may still live.
    async fn last_chance(&self, book: &Book, head: &Head, pages: usize, task: &Task) -> Option<(Note, u64)> {
        let (holder, terms) = (head.holder.as_ref().filter(|holder| !is_gone(holder))?, self.engine.terms);
        let note = Note::of(&task.output_data.clone().into());
        if note.is_offered && note.pages == pages && !bell::is_here(holder) {
            return None;
        }
        if task.iteration > 1 && note.beat.is_none() {
            // Another program may have answered the wait, and has rung no bell.
            bell::ring(&self.engine.api, book, holder).await;
        }
        // The process that has started a run renews its first shift late.
        let is_fresh = task.iteration == 1 && note.pages == 0 && task.retry_count == 0;
        Some((
            Note { is_offered: true, ..Note::at(pages) },
            if is_fresh { terms.whole } else { terms.grace }.as_secs(),
        ))
    }

    async fn hand_back(
        &self,
        book: &Book,
        root: &Root,
        shift: &TaskRecord,
        note: &Note,
        seconds: u64,
    ) -> Result<Report> {
        let api = &self.engine.api;
        api.update_task(&root.postponing(shift, note, seconds)).await?;
        // Its holder may have just ended the shift, which that would have undone.
        book.catch_up(api).await?;
        if book.head().1 > note.pages {
            book.mirror(api, Role::Bystander).await?;
        }
        Ok(Report::Kept)
    }

    /// A build takes its own runs, and the domain's current build takes all. Those of a version that is no longer current
    /// may also go to any process that has that version.
    async fn unfit(&self, book: &Book, head: &Head) -> Result<Option<Unfit>> {
        let (site, row, own) = (&self.engine.site, &book.row, self.served.version.number());
        if row.is_stateful {
            return Ok(Some(Unfit::Leaves("it is stateful, so it waits for `attach`".to_owned())));
        }
        let lack = self.served.lack_for(&book.program);
        if row.version == own && lack.is_none() && head.build == Some(site.build()) {
            return Ok(None);
        }
        let current = current_choice(&self.engine.api, &row.agent, site.config.domain.as_deref()).await?;
        let is_current_build = current
            .as_ref()
            .is_none_or(|current| current.build.as_ref().is_none_or(|build| *build == site.build()));
        let current = current.map_or(own, |current| current.version);
        let is_meant = if row.version == own {
            is_current_build || current != own
        } else {
            is_current_build && current == own
        };
        let other_build = || format!("it waits for the build that has last begun to serve `{}`", row.agent);
        Ok(if is_meant {
            lack.map(Unfit::Lacks)
        } else {
            Some(Unfit::Leaves(lack.unwrap_or_else(other_build)))
        })
    }
}
