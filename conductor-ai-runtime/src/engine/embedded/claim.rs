//! The right to drive a run of the file, and how a process gets it.

use std::sync::Arc;
use std::time::Duration;

use conductor_ai::__runtime::BoxFuture;
use conductor_ai::ToolError;

use super::database::{Interest, Watch};
use super::store::Append;
use super::{Database, Embedded};
use crate::engine::driver::{self, Appended, Stay};
use crate::engine::{Engine, Journal, Posted, RunRow, Served};
use crate::files::{File, Source};
use crate::host::{Admission, Errand, Place, Venue, perform};
use crate::journal::{Bulletin, End, Entry, Id, Millis};
use crate::machine::{Command, Mail, Report};
use crate::{Outcome, Result, lock, random_id};

/// Between two looks at a run that another driver has.
const PAUSE: Duration = Duration::from_millis(250);

/// Dropping it hands the run back.
pub(super) struct Claim {
    engine: Arc<Embedded>,
    id: String,
    run: i64,
    token: Option<String>,
    watch: Watch,
    has_problem: bool,
}

struct InProcess {
    engine: Arc<Embedded>,
    run: i64,
    token: String,
    step: Id,
}

impl Claim {
    pub fn new(engine: &Arc<Embedded>, row: &RunRow, token: String) -> Self {
        let (engine, watch) = (Arc::clone(engine), engine.database.watch(row.number, Interest::All));
        Self { engine, id: row.id.clone(), run: row.number, token: Some(token), watch, has_problem: false }
    }

    fn database(&self) -> &Arc<Database> {
        &self.engine.database
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.has_problem {
            self.database().set_problem(self.run, None);
        }
        if let (run, Some(token)) = (self.run, self.token.take()) {
            self.database().write_at_last(move |store| store.release(run, &token));
        }
    }
}

impl driver::Claim for Claim {
    const LINGER: Millis = 0;

    fn engine(&self) -> Engine {
        Engine::Embedded(Arc::clone(&self.engine))
    }

    async fn bulletins(&self) -> Result<Vec<Posted>> {
        let run = self.run;
        let bulletins = self.database().read(move |store| store.bulletins(run, 0)).await?;
        Ok(bulletins.into_iter().map(|(_, posted)| posted).collect())
    }

    fn attempt(&self, place: Arc<Place>, command: Command) -> BoxFuture<Report> {
        let (engine, token) = (Arc::clone(&self.engine), self.token.clone().unwrap_or_default());
        let venue = InProcess { engine, run: self.run, token, step: command.step };
        Box::pin(async move { perform(&place, &venue, command).await })
    }

    async fn until_behind(&mut self, length: usize) {
        drop(self.watch.news.wait_for(|news| news.length > length).await);
    }

    async fn read(&mut self, skipped: usize) -> Result<Option<Vec<Entry>>> {
        let (row, entries) = self.engine.read(&self.id, skipped).await?;
        Ok((row.claim == self.token).then_some(entries))
    }

    async fn append(&mut self, entries: Vec<Entry>, journal: &Journal) -> Result<Appended> {
        let append = Append { held: self.token.clone(), ..Append::of(entries, &journal.row) };
        let appended = self.database().try_write(move |store| store.append(&append)).await;
        if std::mem::replace(&mut self.has_problem, appended.is_err()) || appended.is_err() {
            self.database().set_problem(self.run, appended.as_ref().err());
        }
        let appended = appended.map_err(|problem| self.database().error(&problem))?.unwrap_or(Appended::Lost);
        // A run that ends has no driver any more.
        self.token.take_if(|_| appended == Appended::Done && journal.run.ending().is_some());
        Ok(appended)
    }

    async fn leave(self) {}
}

impl Source for InProcess {
    fn file<'a>(&'a self, key: &'a str) -> futures_util::future::BoxFuture<'a, Result<Option<String>>> {
        self.engine.file(key)
    }
}

impl Venue for InProcess {
    /// It reaches the disk with the entry that refers to it.
    fn keep(&self, file: File) -> futures_util::future::BoxFuture<'_, Result<()>> {
        let run = self.run;
        Box::pin(self.engine.database.write_lightly(move |store| store.keep(run, &file)))
    }

    fn announce(&self, bulletin: Bulletin) {
        let (run, token, step) = (self.run, self.token.clone(), self.step);
        drop(self.engine.database.write_lightly(move |store| store.post(run, &token, step, &bulletin)));
    }

    fn admit<'a>(
        &'a self,
        errand: &'a Errand,
    ) -> futures_util::future::BoxFuture<'a, Result<Admission, ToolError>> {
        let config = &self.engine.site.config;
        let secrets =
            errand.declared.iter().filter_map(|name| Some((name.clone(), config.secret_named(name)?)));
        Box::pin(std::future::ready(Ok(Admission { task_id: None, secrets: secrets.collect() })))
    }
}

impl Embedded {
    /// For a run that has just been stored with this claim's `token`.
    pub(super) fn drive(self: &Arc<Self>, journal: Journal, served: &Served, token: String) {
        let claim = Claim::new(self, &journal.row, token);
        self.site.tasks.spawn(driver::drive(
            Arc::clone(&self.site),
            journal,
            served.clone(),
            claim,
            Stay::ToEnd,
        ));
    }

    pub fn take_over(self: &Arc<Self>, row: &RunRow, served: &Served) {
        let (engine, row, served) = (Arc::clone(self), row.clone(), served.clone());
        let waiting = self.site.shutdown.child_token();
        if let Some(earlier) = lock(&self.awaited).insert(row.number, waiting.clone()) {
            earlier.cancel();
        }
        self.site.tasks.spawn(async move {
            let claim = waiting.run_until_cancelled(engine.claim_when_free(&row)).await;
            waiting.cancel();
            lock(&engine.awaited).retain(|_, waiting| !waiting.is_cancelled());
            if let Some(Some(claim)) = claim {
                engine.drive_claimed(served, claim, Stay::ToEnd).await;
            }
        });
    }

    /// `None` if it ends first.
    async fn claim_when_free(self: &Arc<Self>, row: &RunRow) -> Option<Claim> {
        let run = row.number;
        loop {
            if self.database.read(move |store| store.is_free(run)).await.unwrap_or(Some(false))? {
                let token = random_id();
                let claim = Claim::new(self, row, token.clone());
                if self.database.write_lightly(move |store| store.claim(run, &token)).await.unwrap_or(false) {
                    return Some(claim);
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    pub(super) async fn drive_claimed(self: &Arc<Self>, served: Served, claim: Claim, stay: Stay) {
        let loading = async {
            let journal = self.load(&claim.id).await?;
            let Some(problem) = served.lack_for(&journal.program) else { return Ok(Some(journal)) };
            self.deliver(&claim.id, Some(Mail::Halt(End::new(Outcome::Failed, problem))), None)
                .await
                .map(|_| None)
        };
        match loading.await {
            Ok(Some(journal)) => driver::drive(Arc::clone(&self.site), journal, served, claim, stay).await,
            Ok(None) => {}
            Err(error) => {
                tracing::error!(execution_id = claim.id, %error, "a run cannot be served");
                // It keeps the claim for a while, or the run would be taken up again at once.
                let stop = if let Stay::WhileBusy(stop) = &stay { stop } else { &self.site.shutdown };
                stop.run_until_cancelled(tokio::time::sleep(PAUSE * 40)).await;
            }
        }
    }
}
