//! A stored run, as any process reads it and adds to it.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Embedded;
use super::store::Append;
use crate::client::patiently;
use crate::engine::driver::Appended;
use crate::engine::{Journal, RunRow, Served};
use crate::error::{not_last, still_running};
use crate::files::Source;
use crate::journal::Entry;
use crate::machine::{Mail, Program, Refused, Run};
use crate::{Error, ErrorKind, Result, random_id};

pub(crate) fn not_found(id: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the database has no run {id:?}; check the execution id"))
        .of_run(id)
}

impl Source for Embedded {
    fn file<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(patiently(|| {
            let key = key.to_owned();
            self.database.read(move |store| store.file(&key))
        }))
    }
}

impl Embedded {
    pub async fn row(&self, id: &str) -> Result<RunRow> {
        let own = id.to_owned();
        self.database.read(move |store| store.run(&own)).await?.ok_or_else(|| not_found(id))
    }

    /// The run as it stands, and its entries after the first `skipped`.
    pub async fn read(&self, id: &str, skipped: usize) -> Result<(RunRow, Vec<Entry>)> {
        let own = id.to_owned();
        let read = self.database.read(move |store| {
            store
                .run(&own)?
                .map(|row| store.entries(row.number, skipped).map(|entries| (row, entries)))
                .transpose()
        });
        let (row, entries) = read.await.map_err(|error| error.of_run(id))?.ok_or_else(|| not_found(id))?;
        self.check_whole(&row, skipped + entries.len()).map(|()| (row, entries))
    }

    pub fn check_whole(&self, row: &RunRow, found: usize) -> Result<()> {
        if found == row.standing.length {
            return Ok(());
        }
        let problem = format!(
            "run {} has {found} of its {} entries; restore it from a backup",
            row.id, row.standing.length
        );
        Err(self.database.error(&super::store::Problem::lasting(problem)).of_run(&row.id))
    }

    pub async fn program_of(&self, row: &RunRow) -> Result<Arc<Program>> {
        Ok(self.version(&row.agent, Some(row.version)).await?.program)
    }

    pub async fn read_whole(&self, id: &str) -> Result<(RunRow, Arc<Program>, Vec<Entry>)> {
        let (row, entries) = self.read(id, 0).await?;
        let program = self.program_of(&row).await?;
        Ok((row, program, entries))
    }

    pub async fn load(&self, id: &str) -> Result<Journal> {
        let mut run = self.recall(id);
        let (row, entries) = self.read(id, run.length).await?;
        for entry in &entries {
            run.apply(entry);
        }
        Ok(Journal { program: self.program_of(&row).await?, run, row })
    }

    /// The fold of some of its first entries, perhaps of none.
    pub fn recall(&self, id: &str) -> Run {
        self.folds.take(id).unwrap_or_default()
    }

    /// All that it is the fold of must be stored.
    pub fn shelve(&self, journal: Journal) {
        self.folds.put(journal.row.id, journal.run);
    }

    /// It decides inside the transaction, after catching up, so a busy run cannot keep it waiting. A run that this
    /// opens again is driven here if it is `served`, and its fold then goes to the driver.
    pub async fn deliver(
        self: &Arc<Self>,
        id: &str,
        mail: Option<Mail>,
        served: Option<&Served>,
    ) -> Result<(Journal, Result<(), Refused>)> {
        let (mut journal, claim) = (self.load(id).await?, served.map(|_| random_id()));
        let taken = claim.clone();
        let delivering = self.database.write(move |store| {
            for entry in &store.entries(journal.row.number, journal.run.length)? {
                journal.run.apply(entry);
            }
            let (mut entries, received) = journal.receive(mail);
            if journal.is_interrupted_by(&entries) {
                let bulletins = store.bulletins(journal.row.number, 0)?;
                entries.extend(journal.keep_shown(bulletins.iter().map(|(_, posted)| posted)));
            }
            let appended = if entries.is_empty() {
                Some(Appended::Done)
            } else {
                store.append(&Append { taken, ..Append::of(entries, &journal.row) })?
            };
            Ok((journal, received, appended))
        });
        let (mut journal, received) = match delivering.await.map_err(|error| error.of_run(id))? {
            (journal, received, Some(Appended::Done)) => (journal, received),
            (.., None) => return Err(not_last("retried").of_run(id)),
            _ => return Err(not_found(id)),
        };
        if let (Ok(()), Some((served, claim))) = (&received, served.zip(claim)) {
            let (row, program) = (journal.row.clone(), Arc::clone(&journal.program));
            self.drive(Journal { row, program, run: std::mem::take(&mut journal.run) }, served, claim);
        }
        Ok((journal, received))
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        drop(self.recall(id));
        let id = id.to_owned();
        let deleting = self.database.erase(move |store| {
            Ok(match store.run(&id)? {
                None => Err(not_found(&id)),
                Some(row) if row.standing.ended.is_none() => Err(still_running(&id, "deleted")),
                Some(row) if !store.is_last(&row)? => Err(not_last("deleted").of_run(&id)),
                Some(row) => Ok(store.delete(row.number)?),
            })
        });
        deleting.await?
    }
}
