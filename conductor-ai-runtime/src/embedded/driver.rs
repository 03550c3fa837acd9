//! Drives one run: starts the steps that are due, and stores what has come of each before anything that follows from it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use conductor_ai::RunUsage;
use tokio::sync::watch;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use tracing::field::Empty;

use super::store::{Append, Appended};
use super::{Database, Engine, Journal, RunRow, Served, Watch};
use crate::host::{Place, perform};
use crate::journal::{Failure, Id, Millis, now};
use crate::machine::{Mail, Report};
use crate::{ErrorKind, Result, lock, random_id};

/// After the database has failed, and between two looks at a run that another driver has.
const PAUSE: Duration = Duration::from_millis(250);

/// How long a driver stays.
#[derive(Clone)]
pub(super) enum Stay {
    /// Through all waits, since the run must have this very code.
    ToEnd,
    /// While the run has work to do now, and this token is not cancelled.
    WhileBusy(CancellationToken),
}

/// The right to drive a run. Dropping it hands the run back.
pub(super) struct Claim {
    database: Arc<Database>,
    run: i64,
    token: Option<String>,
}

struct Driver {
    engine: Arc<Engine>,
    journal: Journal,
    place: Arc<Place>,
    usage: watch::Sender<RunUsage>,
    watch: Watch,
    tasks: JoinSet<Report>,
    running: HashMap<Id, AbortHandle>,
    /// Last, so that its steps have been told to end before anyone else gets the run.
    claim: Claim,
}

impl Claim {
    pub fn new(database: &Arc<Database>, run: i64, token: String) -> Self {
        Self { database: Arc::clone(database), run, token: Some(token) }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let (run, Some(token)) = (self.run, self.token.take()) {
            self.database.write_at_last(move |store| store.release(run, &token));
        }
    }
}

pub(super) async fn sleep_until(time: Option<Millis>) {
    match time {
        Some(time) => tokio::time::sleep(Duration::from_millis(time.saturating_sub(now()))).await,
        None => std::future::pending().await,
    }
}

impl Engine {
    /// For a run that has just been stored with this `claim`.
    pub(super) fn drive(self: &Arc<Self>, journal: Journal, served: &Served, claim: String) {
        let claim = Claim::new(&self.database, journal.row.number, claim);
        self.tasks.spawn(Driver::new(Arc::clone(self), journal, served, claim).drive(Stay::ToEnd));
    }

    /// Drives it as soon as nobody else does. Of several calls for one run, the latest counts.
    pub fn take_over(self: &Arc<Self>, row: &RunRow, served: &Served) {
        if row.standing.ended.is_some() {
            return;
        }
        let (engine, row, served) = (Arc::clone(self), row.clone(), served.clone());
        let waiting = self.shutdown.child_token();
        if let Some(earlier) = lock(&self.awaited).insert(row.number, waiting.clone()) {
            earlier.cancel();
        }
        self.tasks.spawn(async move {
            let claim = waiting.run_until_cancelled(engine.claim_when_free(row.number)).await;
            waiting.cancel();
            lock(&engine.awaited).retain(|_, waiting| !waiting.is_cancelled());
            if let Some(Some(claim)) = claim {
                engine.drive_claimed(&row.id, &served, claim, Stay::ToEnd).await;
            }
        });
    }

    /// `None` if it ends first.
    async fn claim_when_free(&self, run: i64) -> Option<Claim> {
        loop {
            if self.database.read(move |store| store.is_free(run)).await.unwrap_or(Some(false))? {
                let claim = Claim::new(&self.database, run, random_id());
                let token = claim.token.clone().unwrap_or_default();
                if self.database.write_lightly(move |store| store.claim(run, &token)).await.unwrap_or(false) {
                    return Some(claim);
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    pub(super) async fn drive_claimed(self: &Arc<Self>, id: &str, served: &Served, claim: Claim, stay: Stay) {
        let loading = async {
            let journal = self.load(id).await?;
            let Some(problem) = served.lack_for(&journal.program) else { return Ok(Some(journal)) };
            self.send(id, Mail::Fail(problem)).await.map(|_| None)
        };
        match loading.await {
            Ok(Some(journal)) => Driver::new(Arc::clone(self), journal, served, claim).drive(stay).await,
            Ok(None) => {}
            Err(error) => {
                tracing::error!(execution_id = id, %error, "a run cannot be served");
                // It keeps the claim for a while, or the run would be taken up again at once.
                let stop = if let Stay::WhileBusy(stop) = &stay { stop } else { &self.shutdown };
                stop.run_until_cancelled(tokio::time::sleep(PAUSE * 40)).await;
            }
        }
    }
}

impl Served {
    /// Why this code must not serve a run of `program`.
    pub fn lack_for(&self, program: &crate::machine::Program) -> Option<String> {
        if std::ptr::eq(program, &raw const *self.version.program) {
            return None;
        }
        let lacking = program.checks().difference(&self.version.program.checks()).next()?.clone();
        Some(format!(
            "the run counts on {lacking}, which the code that would serve it lacks; serve the code that it was started with"
        ))
    }
}

impl Driver {
    fn new(engine: Arc<Engine>, journal: Journal, served: &Served, claim: Claim) -> Self {
        let usage = watch::Sender::new(journal.run.usage(&journal.program));
        let (database, run, token) =
            (Arc::clone(&engine.database), claim.run, claim.token.clone().unwrap_or_default());
        let place = Arc::new(Place {
            kit: Arc::clone(&engine.kit),
            config: Arc::clone(&engine.config),
            slots: Arc::clone(&engine.slots),
            code: Arc::clone(&served.code),
            execution_id: journal.row.id.clone(),
            trace: journal.run.root().and_then(|root| root.opening.trace.clone()),
            usage: usage.subscribe(),
            announce: Box::new(move |step, bulletin| {
                let token = token.clone();
                drop(database.write_lightly(move |store| store.post(run, &token, step, &bulletin)));
            }),
        });
        let watch = engine.database.watch(run);
        Self { engine, journal, place, usage, watch, tasks: JoinSet::new(), running: HashMap::new(), claim }
    }

    async fn drive(mut self, stay: Stay) {
        let span = tracing::info_span!("run", execution_id = self.journal.row.id);
        let stop =
            if let Stay::WhileBusy(stop) = &stay { stop.clone() } else { self.engine.shutdown.clone() };
        let grace = self.engine.config.shutdown_grace;
        let cut_off = async {
            stop.cancelled().await;
            tokio::time::sleep_until(Instant::now().checked_add(grace).unwrap_or_else(Instant::now)).await;
        };
        tokio::select! {
            () = self.keep_going(&stop, matches!(stay, Stay::ToEnd)).instrument(span) => {}
            () = cut_off => {}
        }
    }

    async fn keep_going(&mut self, stop: &CancellationToken, stays: bool) {
        // The first look also makes the watch count.
        let mut is_ours = self.settle(Vec::new(), true).await;
        while is_ours && self.journal.run.ending().is_none() {
            let due = self.start_steps(!stop.is_cancelled());
            if self.running.is_empty() && (stop.is_cancelled() || !stays) {
                return;
            }
            let length = self.journal.run.length;
            let first = tokio::select! {
                biased;
                Some(done) = self.tasks.join_next_with_id() => Some(done),
                _ = self.watch.news.wait_for(|news| news.length > length) => None,
                () = sleep_until(due) => None,
                () = stop.cancelled(), if !stop.is_cancelled() => continue,
            };
            let is_behind = first.is_none();
            let done: Vec<_> =
                first.into_iter().chain(std::iter::from_fn(|| self.tasks.try_join_next_with_id())).collect();
            let reports = done.into_iter().filter_map(|done| self.report_of(done)).collect();
            is_ours = self.settle(reports, is_behind).await;
        }
        // Whoever has ended the run has taken the claim away.
        self.claim.token.take_if(|_| is_ours);
    }

    /// Ends those that are no longer wanted, and gives the time at which there is more to do.
    fn start_steps(&mut self, may_start: bool) -> Option<Millis> {
        let (run, env) = (&self.journal.run, self.journal.env());
        self.running.extract_if(|step, _| !run.steps.contains_key(step)).for_each(|(_, task)| task.abort());
        self.usage.send_replace(run.usage(env.program));
        let mut next = run.deadline(env);
        for (step, due) in run.work().filter(|_| may_start) {
            if due > env.now {
                next = Some(next.map_or(due, |next| next.min(due)));
            } else if !self.running.contains_key(&step) {
                let (place, command) = (Arc::clone(&self.place), run.command(step, env));
                let work = async move {
                    let command =
                        command.ok_or_else(|| failure("the run has a step that does not fit its agent"))?;
                    perform(&place, command).await
                };
                let span = tracing::info_span!("task", task = Empty, task_id = Empty);
                self.running.insert(step, self.tasks.spawn(work.instrument(span)));
            }
        }
        next
    }

    /// `None` for a step that has been abandoned.
    fn report_of(&mut self, done: Result<(task::Id, Report), JoinError>) -> Option<(Id, Report)> {
        let (task, report) = done.unwrap_or_else(|error| (error.id(), Err(failure(&error.to_string()))));
        let (step, _) = self.running.extract_if(|_, running| running.id() == task).next()?;
        Some((step, report))
    }

    /// Stores the `reports` and all that follows from them, however long that takes. Says whether the run is still ours.
    async fn settle(&mut self, reports: Vec<(Id, Report)>, is_behind: bool) -> bool {
        let (mut skipped, mut has_failed) = (is_behind.then_some(self.journal.run.length), false);
        loop {
            match self.try_to_settle(&reports, skipped).await {
                Ok(Appended::Behind) => {}
                Ok(appended) => {
                    if has_failed {
                        self.engine.database.set_problem(self.claim.run, None);
                    }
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
        }
    }

    /// First reads the entries after those that are `skipped`, if that is given.
    async fn try_to_settle(&mut self, reports: &[(Id, Report)], skipped: Option<usize>) -> Result<Appended> {
        if let Some(skipped) = skipped {
            let (row, entries) = self.engine.read(&self.journal.row.id, skipped).await?;
            if row.claim != self.claim.token {
                return Ok(Appended::Lost);
            }
            if skipped == 0 {
                self.journal.run = crate::machine::Run::default();
            }
            for entry in &entries {
                self.journal.run.apply(entry);
            }
        }
        let (append, ()) = self.journal.propose(|run, env| {
            (reports.iter().flat_map(|(step, report)| run.report(*step, report.clone(), env)).collect(), ())
        });
        if append.entries.is_empty() {
            return Ok(Appended::Done);
        }
        let (database, append) = (&self.engine.database, Append { held: self.claim.token.clone(), ..append });
        database.try_write(move |store| store.append(&append)).await.map_err(|problem| {
            let error = database.error(&problem);
            database.set_problem(self.claim.run, Some(problem));
            error
        })
    }
}

fn failure(message: &str) -> Box<Failure> {
    Box::new(Failure {
        message: message.to_owned(),
        for_model: "The tool is unavailable.".to_owned(),
        ..Failure::default()
    })
}
