//! A stored run, as any process reads it and adds to it.

use std::sync::Arc;

use super::store::{Append, Appended, Standing};
use super::{Engine, RunRow, Served};
use crate::error::{not_last, still_running};
use crate::journal::{Entry, now};
use crate::machine::{Env, Mail, Program, Refused, Run};
use crate::{Error, ErrorKind, Result, random_id};

/// It is the fold of what had been stored when it was last read.
pub(crate) struct Journal {
    pub row: RunRow,
    pub program: Arc<Program>,
    pub run: Run,
}

pub(crate) fn not_found(id: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the database has no run {id:?}; check the execution id"))
        .of_run(id)
}

impl Journal {
    pub fn env(&self) -> Env<'_> {
        Env { program: &self.program, now: now(), seed: &self.row.id }
    }

    /// Has `decide` apply entries to the run, and gives what would store them.
    pub(super) fn propose<T>(
        &mut self,
        decide: impl FnOnce(&mut Run, Env<'_>) -> (Vec<Entry>, T),
    ) -> (Append, T) {
        let env = Env { program: &self.program, now: now().max(self.run.changed), seed: &self.row.id };
        let (mut entries, decided) = decide(&mut self.run, env);
        entries.extend(self.run.advance(env));
        let standing = Standing::of(&self.run, env);
        (Append { run: self.row.number, entries, standing, held: None, taken: None }, decided)
    }
}

impl Engine {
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

    pub async fn load(&self, id: &str) -> Result<Journal> {
        let (row, entries) = self.read(id, 0).await?;
        Ok(Journal { program: self.program_of(&row).await?, run: Run::of(&entries), row })
    }

    /// The same, once what the passing of time has settled is stored. So a deadline holds even if nothing serves the run.
    pub async fn load_current(&self, id: &str) -> Result<Journal> {
        let journal = self.load(id).await?;
        if journal.row.standing.deadline.is_none_or(|deadline| deadline > now()) {
            return Ok(journal);
        }
        self.deliver(id, None, None).await.map(|(journal, _)| journal)
    }

    /// The inner error says why the run has not taken it.
    pub async fn send(&self, id: &str, mail: Mail) -> Result<Result<(), Refused>> {
        self.deliver(id, Some(mail), None).await.map(|(_, taken)| taken)
    }

    /// The same for a retry, whose run this runtime serves if it is given the code.
    pub async fn retry(self: &Arc<Self>, id: &str, served: Option<&Served>) -> Result<Result<(), Refused>> {
        if let Some(served) = served
            && let Some(problem) = served.lack_for(&*self.program_of(&self.row(id).await?).await?)
        {
            return Err(Error::invalid(problem).of_run(id));
        }
        let claim = served.map(|_| random_id());
        let (journal, taken) = self.deliver(id, Some(Mail::Retry), claim.clone()).await?;
        if let (Ok(()), Some((served, claim))) = (&taken, served.zip(claim)) {
            self.drive(journal, served, claim);
        }
        Ok(taken)
    }

    /// It decides inside the transaction, after catching up, so a busy run cannot keep it waiting. Without `mail`,
    /// only the time has passed. A run that this opens again goes to the driver with the `claim`.
    async fn deliver(
        &self,
        id: &str,
        mail: Option<Mail>,
        claim: Option<String>,
    ) -> Result<(Journal, Result<(), Refused>)> {
        let mut journal = self.load(id).await?;
        let delivering = self.database.write(move |store| {
            store
                .entries(journal.row.number, journal.run.length)?
                .iter()
                .for_each(|entry| journal.run.apply(entry));
            let (append, taken) = journal.propose(|run, env| {
                let mut entries = run.advance(env);
                let taken =
                    mail.map_or(Ok(()), |mail| run.receive(mail, env).map(|more| entries.extend(more)));
                (entries, taken)
            });
            let appended = if append.entries.is_empty() {
                Appended::Done
            } else {
                store.append(&Append { taken: claim, ..append })?
            };
            Ok((journal, taken, appended))
        });
        match delivering.await.map_err(|error| error.of_run(id))? {
            (journal, taken, Appended::Done) => Ok((journal, taken)),
            (.., Appended::NotLast) => Err(not_last("retried").of_run(id)),
            (.., Appended::Lost | Appended::Behind) => Err(not_found(id)),
        }
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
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
