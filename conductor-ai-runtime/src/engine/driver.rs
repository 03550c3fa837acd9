//! Drives one run: starts the steps that are due, and stores what has come of each before anything that follows from it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use conductor_ai::__runtime::BoxFuture;
use conductor_ai::RunUsage;
use tokio::sync::watch;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use tracing::field::Empty;

use super::Engine;
use super::row::{Journal, Posted, Standing};
use super::site::{Served, Site};
use crate::host::{Archive, Body, Code, Flows, Place};
use crate::journal::{Entry, Failure, Id, Millis, Task, now};
use crate::machine::{Command, Env, Report, Run, Work};
use crate::{ErrorKind, Result, lock};

/// After the engine has failed to store a step.
const PAUSE: Duration = Duration::from_millis(250);

/// How long a driver stays.
#[derive(Clone)]
pub(super) enum Stay {
    /// Through all waits, since the run must have this very code.
    ToEnd,
    /// While the run has work to do, and this token is not cancelled.
    WhileBusy(CancellationToken),
}

#[derive(PartialEq)]
pub(crate) enum Appended {
    Done,
    /// Someone else has added to it first.
    Behind,
    /// It is deleted, or is no longer this driver's.
    Lost,
}

/// The right to drive a run, and all that a driver needs of its engine.
pub(super) trait Claim: Send + 'static {
    /// A driver that has nothing to do stays if there is work within this time.
    const LINGER: Millis;

    fn engine(&self) -> Engine;

    /// What the run's steps have announced lately.
    fn bulletins(&self) -> impl Future<Output = Result<Vec<Posted>>> + Send;

    fn attempt(&self, place: Arc<Place>, command: Command) -> BoxFuture<Report>;

    /// For a step whose attempt has been ended, since it is no longer wanted.
    fn abandon(&self, _step: Id) {}

    /// Completes once the journal has more than so many entries, or the claim is lost.
    fn until_behind(&mut self, length: usize) -> impl Future<Output = ()> + Send;

    /// The entries after the first `skipped`. `None` if the claim is lost.
    fn read(&mut self, skipped: usize) -> impl Future<Output = Result<Option<Vec<Entry>>>> + Send;

    /// The `journal` has had the `entries` applied.
    fn append(
        &mut self,
        entries: Vec<Entry>,
        journal: &Journal,
    ) -> impl Future<Output = Result<Appended>> + Send;

    /// Hands the run back, unless it has ended.
    fn leave(self) -> impl Future<Output = ()> + Send;
}

struct Driver<C> {
    journal: Journal,
    place: Arc<Place>,
    usage: watch::Sender<RunUsage>,
    flows: Flows,
    /// One that gives no report is to begin again.
    tasks: JoinSet<Option<Report>>,
    running: HashMap<Id, AbortHandle>,
    /// The same, by their tasks.
    steps: HashMap<task::Id, Id>,
    /// Last, so that its steps have been told to end before anyone else gets the run.
    claim: C,
}

pub(super) async fn sleep_until(time: Option<Millis>) {
    match time {
        Some(time) => tokio::time::sleep(Duration::from_millis(time.saturating_sub(now()))).await,
        None => std::future::pending().await,
    }
}

pub(super) async fn drive(site: Arc<Site>, journal: Journal, served: Served, claim: impl Claim, stay: Stay) {
    let usage = watch::Sender::new(journal.run.usage(&journal.program));
    let place = Arc::new(Place {
        kit: Arc::clone(&site.kit),
        slots: Arc::clone(&site.slots),
        // Such a run has its own sessions and sandboxes.
        code: if journal.program.is_stateful {
            Arc::new(Code::new(served.code.agent.clone(), served.code.indexes.clone()))
        } else {
            served.code
        },
        execution_id: journal.row.id.clone(),
        nonce: journal.row.nonce.clone(),
        scope: journal.scope(),
        trace: journal.run.root().and_then(|root| root.opening.trace.clone()),
        usage: usage.subscribe(),
        bodies: Mutex::default(),
    });
    let span = tracing::info_span!("run", execution_id = journal.row.id);
    let flows = Flows::new(Arc::clone(&place.code), site.config.skips_sleeps);
    let mut driver = Driver {
        journal,
        place,
        usage,
        flows,
        tasks: JoinSet::new(),
        running: HashMap::new(),
        steps: HashMap::new(),
        claim,
    };
    let stop = if let Stay::WhileBusy(stop) = &stay { stop } else { &site.shutdown };
    let cut_off = async {
        stop.cancelled().await;
        let grace = Instant::now().checked_add(site.config.shutdown_grace);
        tokio::time::sleep_until(grace.unwrap_or_else(Instant::now)).await;
    };
    let is_stored = tokio::select! {
        is_ours = driver.keep_going(stop, matches!(stay, Stay::ToEnd)).instrument(span) => is_ours,
        () = cut_off => false,
    };
    if is_stored {
        driver.claim.engine().shelve(driver.journal);
    }
    driver.tasks.shutdown().await;
    driver.claim.leave().await;
}

impl<C: Claim> Driver<C> {
    /// Says whether the run was ours to the last.
    async fn keep_going(&mut self, stop: &CancellationToken, stays: bool) -> bool {
        // The first look also makes the watch count.
        let mut is_ours = self.settle(Vec::new(), true).await;
        while is_ours && self.journal.run.ending().is_none() {
            let due = self.start_steps(!stop.is_cancelled());
            let stays = stays || due.is_some_and(|due| due < now() + C::LINGER);
            if self.running.is_empty() && (stop.is_cancelled() || !stays) {
                break;
            }
            let first = tokio::select! {
                biased;
                Some(done) = self.tasks.join_next_with_id() => Some(done),
                () = self.claim.until_behind(self.journal.run.length) => None,
                () = sleep_until(due) => None,
                () = self.flows.run_bodies() => None,
                () = stop.cancelled(), if !stop.is_cancelled() => continue,
            };
            let is_behind = first.is_none();
            let done: Vec<_> =
                first.into_iter().chain(std::iter::from_fn(|| self.tasks.try_join_next_with_id())).collect();
            let reports = done.into_iter().filter_map(|done| self.report_of(done)).collect();
            is_ours = self.settle(reports, is_behind).await;
        }
        is_ours
    }

    /// Ends those that are no longer wanted, and gives the time at which there is more to do.
    fn start_steps(&mut self, may_start: bool) -> Option<Millis> {
        let (run, env) = (&self.journal.run, self.journal.env());
        // One that is queued has nothing to finish.
        let is_over = |step: &Id| !run.steps.contains_key(step) || (!may_start && run.behind().is_some());
        for (step, task) in self.running.extract_if(|step, _| is_over(step)) {
            task.abort();
            self.steps.remove(&task.id());
            self.claim.abandon(step);
        }
        self.usage.send_replace(run.usage(env.program));
        let mut next = run.deadline(env);
        for (step, due) in run.work().filter(|_| may_start) {
            let open = &run.steps[&step];
            // A flow's function goes on while the run is settled.
            if due > env.now || matches!(open.task, Task::Flow) {
                next = Some(next.map_or(due, |next| next.min(due)));
            } else if !self.running.contains_key(&step) {
                let body =
                    if let Task::Step(order) = open.task { self.flows.body(open.agent, order) } else { None };
                lock(&self.place.bodies).extend(body.clone().map(|body| (step, body)));
                let attempt = run.command(step, env).map(|command| match command.work {
                    Work::Queue(behind) => self.claim.engine().wait_behind(behind),
                    _ => self.claim.attempt(Arc::clone(&self.place), command),
                });
                let work = async {
                    attempt.ok_or_else(|| failure("the run has a step that does not fit its agent"))?.await
                };
                let span = tracing::info_span!("task", task = Empty, task_id = Empty);
                let task = self.tasks.spawn(unless_gone(body, work).instrument(span));
                self.steps.insert(task.id(), step);
                self.running.insert(step, task);
            }
        }
        next
    }

    /// `None` for a step that has been abandoned.
    fn report_of(&mut self, done: Result<(task::Id, Option<Report>), JoinError>) -> Option<(Id, Report)> {
        let (task, report) =
            done.unwrap_or_else(|error| (error.id(), Some(Err(failure(&error.to_string())))));
        let step = self.steps.remove(&task)?;
        self.running.remove(&step);
        Some((step, report?))
    }

    /// Stores the `reports` and all that follows from them, however long that takes. Says whether the run is still ours.
    async fn settle(&mut self, reports: Vec<(Id, Report)>, is_behind: bool) -> bool {
        let (mut skipped, mut has_failed) = (is_behind.then_some(self.journal.run.length), false);
        loop {
            match self.try_to_settle(&reports, skipped).await {
                Ok(Appended::Behind) => {}
                Ok(appended) => {
                    self.flows.note_stored(&self.journal.run);
                    return appended == Appended::Done;
                }
                Err(error) if error.kind() == ErrorKind::NotFound => return false,
                Err(error) => {
                    if !std::mem::replace(&mut has_failed, true) {
                        tracing::error!(%error, "a step cannot be stored, and is kept until it can");
                    }
                    tokio::time::sleep(PAUSE).await;
                }
            }
            // What has been applied here is not what is stored.
            skipped = Some(0);
            self.flows.note_lost();
        }
    }

    /// First reads the entries after those that are `skipped`, if that is given.
    async fn try_to_settle(&mut self, reports: &[(Id, Report)], skipped: Option<usize>) -> Result<Appended> {
        if let Some(skipped) = skipped {
            let Some(entries) = self.claim.read(skipped).await? else { return Ok(Appended::Lost) };
            if skipped == 0 {
                self.journal.run = Run::default();
            }
            for entry in &entries {
                self.journal.run.apply(entry);
            }
        }
        let (mut entries, ()) = self.journal.propose(|run, env| {
            (reports.iter().flat_map(|(step, report)| run.report(*step, report.clone(), env)).collect(), ())
        });
        entries.extend(self.advance_flows().await?);
        if entries.is_empty() {
            return Ok(Appended::Done);
        }
        if self.journal.is_interrupted_by(&entries) {
            entries.extend(self.journal.keep_shown(&self.claim.bulletins().await?));
        }
        self.claim.append(entries, &self.journal).await
    }

    /// What their functions order is stored with the results that have led to it, so a step takes one write.
    async fn advance_flows(&mut self) -> Result<Vec<Entry>> {
        let (Journal { run, program, row }, engine) = (&mut self.journal, self.claim.engine());
        let env = Env { program, now: now().max(run.changed), seed: &row.id };
        let entries =
            self.flows.advance(run, env, Archive { scope: &self.place.scope, source: &engine }).await?;
        if !entries.is_empty() {
            row.standing = Standing::of(run, env);
        }
        Ok(entries)
    }
}

/// A step's `body` goes with its flow's function, which is then run again.
async fn unless_gone(body: Option<Body>, attempt: impl Future<Output = Report>) -> Option<Report> {
    let Some(body) = body else { return Some(attempt.await) };
    tokio::select! {
        biased;
        report = attempt => Some(report),
        () = body.gone() => None,
    }
}

fn failure(message: &str) -> Box<Failure> {
    Box::new(Failure {
        message: message.to_owned(),
        for_model: "The tool is unavailable.".to_owned(),
        ..Failure::default()
    })
}
