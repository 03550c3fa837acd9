//! A run of the file, as it grows.

use std::sync::Arc;
use std::time::Duration;

use super::database::{Interest, Watch};
use super::{Embedded, not_found};
use crate::engine::{Journal, Posted, RunRow};
use crate::journal::{Entry, Millis, now};
use crate::machine::Run;
use crate::{Error, Result};

/// A run whose step cannot be stored is given this long before those who follow it are told.
const PATIENCE_WITH_DISK: Duration = Duration::from_secs(2);

pub(crate) struct Feed {
    engine: Arc<Embedded>,
    id: String,
    number: i64,
    watch: Watch,
    /// The id of the latest bulletin.
    seen: i64,
}

impl Embedded {
    pub async fn follow(self: &Arc<Self>, id: &str) -> Result<(Journal, Feed)> {
        let row = self.row(id).await?;
        let (number, watch) = (row.number, self.database.watch(row.number, Interest::All));
        let feed = Feed { engine: Arc::clone(self), id: id.to_owned(), number, watch, seen: 0 };
        Ok((Journal { program: self.program_of(&row).await?, run: Run::default(), row }, feed))
    }
}

impl Feed {
    pub fn skip_progress(&mut self) {
        let problem = self.watch.news.borrow().problem.clone();
        // One that is known already would not be told again.
        if problem.is_none() {
            self.watch = self.engine.database.watch(self.number, Interest::Halts);
        }
    }

    pub async fn row(&self) -> Result<RunRow> {
        let row = self.engine.row(&self.id).await?;
        if !row.standing.is_overdue() {
            return Ok(row);
        }
        Ok(self.engine.deliver(&self.id, None, None).await?.0.row)
    }

    pub async fn read(&mut self, skipped: usize) -> Result<(RunRow, Vec<Entry>, Vec<Posted>)> {
        let (id, number, seen) = (self.id.clone(), self.number, self.seen);
        let reading = self.engine.database.read(move |store| {
            Ok((store.run(&id)?, store.entries(number, skipped)?, store.bulletins(number, seen)?))
        });
        let (row, entries, bulletins) = reading.await.map_err(|error| error.of_run(&self.id))?;
        let row = row.ok_or_else(|| not_found(&self.id))?;
        self.engine.check_whole(&row, skipped + entries.len())?;
        self.seen = bulletins.last().map_or(seen, |(id, _)| *id);
        Ok((row, entries, bulletins.into_iter().map(|(_, posted)| posted).collect()))
    }

    pub async fn until_changed(&mut self, time: Option<Millis>) -> Result<()> {
        let (news, id) = (&mut self.watch.news, &self.id);
        let left = time.map_or(Duration::MAX, |time| Duration::from_millis(time.saturating_sub(now())));
        if news.borrow().problem.is_none() {
            drop(tokio::time::timeout(left, news.changed()).await);
            return Ok(());
        }
        drop(tokio::time::timeout(PATIENCE_WITH_DISK, news.wait_for(|news| news.problem.is_none())).await);
        let problem = news.borrow().problem.clone();
        problem.map_or(Ok(()), |problem| {
            let cause = self.engine.database.error(&problem);
            Err(Error::new(cause.kind(), format!("{cause}. Run {id} goes on once it can")).of_run(id))
        })
    }
}
