//! Runs and their journals, and who drives each.

use rusqlite::{Row, named_params, params};

use super::{Json, Store, Stored, int, json, natural};
use crate::Status;
use crate::engine::driver::Appended;
use crate::engine::row::{RunRow, Standing};
use crate::files::File;
use crate::journal::{Entry, Millis};

pub(super) const COLUMNS: &str = "number, id, agent, version, domain, session, conversation, is_stateful, started, length, status, outcome, ended, wake, deadline, claim";
const STATUSES: [(Status, &str); 4] = [
    (Status::Running, "running"),
    (Status::Waiting, "waiting"),
    (Status::Paused, "paused"),
    (Status::Ended, "ended"),
];

pub(crate) struct NewRun {
    /// Its number is not used.
    pub row: RunRow,
    pub key: Option<String>,
    /// Without one, it is the domain's current build.
    pub build: Option<String>,
    /// The number of its conversation's last run, and the length of that unless this one is queued.
    pub after: Option<(i64, Option<usize>)>,
    pub entries: Vec<Entry>,
    pub files: Vec<File>,
}

pub(crate) enum Created {
    New(i64),
    /// With its key.
    Known(Box<RunRow>),
    /// Its conversation has changed since it was read.
    Overtaken,
}

pub(crate) struct Append {
    pub run: i64,
    pub entries: Vec<Entry>,
    /// After them.
    pub standing: Standing,
    /// That of the driver which they are from, if they are.
    pub held: Option<String>,
    /// That of a driver which is to have the run from now on.
    pub taken: Option<String>,
}

impl Append {
    /// `row` has the standing after the `entries`.
    pub fn of(entries: Vec<Entry>, row: &RunRow) -> Self {
        Self { run: row.number, entries, standing: row.standing.clone(), held: None, taken: None }
    }
}

/// The runs that a process which serves an agent may take.
#[derive(Clone)]
pub(in crate::engine) struct Wanted {
    pub agent: String,
    pub domain: String,
    pub build: String,
    pub version: u32,
    /// The other versions whose checks its code has.
    pub covered: Vec<u32>,
}

pub(super) fn word_for(status: Status) -> &'static str {
    STATUSES.iter().find(|(own, _)| *own == status).map_or("", |(_, word)| word)
}

pub(super) fn read_row(row: &Row<'_>) -> rusqlite::Result<RunRow> {
    let time = |column| row.get::<_, Option<i64>>(column).map(|time| time.map(natural));
    let word: String = row.get(10)?;
    Ok(RunRow {
        number: row.get(0)?,
        id: row.get(1)?,
        nonce: None,
        agent: row.get(2)?,
        version: row.get(3)?,
        domain: row.get(4)?,
        session: row.get(5)?,
        conversation: row.get(6)?,
        is_stateful: row.get(7)?,
        started: natural(row.get(8)?),
        standing: Standing {
            length: natural(row.get(9)?),
            status: STATUSES
                .iter()
                .find(|(_, own)| *own == word)
                .map_or(Status::Running, |(status, _)| *status),
            outcome: row.get::<_, Option<Json<_>>>(11)?.map(|Json(outcome)| outcome),
            ended: time(12)?,
            wake: time(13)?,
            deadline: time(14)?,
        },
        claim: row.get(15)?,
    })
}

impl Store {
    fn runs_where(&self, condition: &str, values: impl rusqlite::Params) -> Stored<Vec<RunRow>> {
        self.rows(&format!("SELECT {COLUMNS} FROM runs {condition}"), values, read_row)
    }

    pub fn run(&self, id: &str) -> Stored<Option<RunRow>> {
        Ok(self.runs_where("WHERE id = ?", [id])?.pop())
    }

    fn run_numbered(&self, number: i64) -> Stored<Option<RunRow>> {
        Ok(self.runs_where("WHERE number = ?", [number])?.pop())
    }

    pub fn run_with_key(
        &self,
        [agent, domain, conversation]: [&str; 3],
        key: &str,
    ) -> Stored<Option<RunRow>> {
        let condition = "WHERE agent = ? AND domain = ? AND conversation = ? AND key = ?";
        Ok(self.runs_where(condition, [agent, domain, conversation, key])?.pop())
    }

    /// The latest first. It is named by its agent, its domain and its id.
    pub fn runs_of_conversation(&self, [agent, domain, id]: [&str; 3], limit: usize) -> Stored<Vec<RunRow>> {
        let condition = "INDEXED BY runs_by_conversation WHERE agent = ? AND domain = ? AND conversation = ? AND conversation != '' ORDER BY number DESC LIMIT ?";
        self.runs_where(condition, params![agent, domain, id, int(limit)])
    }

    /// Also of one that is in no conversation.
    pub fn is_last(&self, run: &RunRow) -> Stored<bool> {
        let last = self.runs_of_conversation([&run.agent, &run.domain, &run.conversation], 1)?.pop();
        Ok(last.is_none_or(|last| last.number == run.number))
    }

    /// Those after the first `skipped`.
    pub fn entries(&self, run: i64, skipped: usize) -> Stored<Vec<Entry>> {
        let sql = "SELECT entry FROM facts WHERE run = ? AND position >= ? ORDER BY position";
        self.rows(sql, [run, int(skipped)], |row| row.get(0).map(|Json(entry)| entry))
    }

    pub fn create(&self, NewRun { row, key, build, after, entries, files }: &NewRun) -> Stored<Created> {
        let place = [&*row.agent, &row.domain, &row.conversation];
        if let Some(known) = key.as_ref().map(|key| self.run_with_key(place, key)).transpose()?.flatten() {
            return Ok(Created::Known(Box::new(known)));
        }
        let as_read = |last: RunRow| {
            (last.number, after.and_then(|(_, length)| length).and(Some(last.standing.length)))
        };
        if !row.conversation.is_empty() && self.runs_of_conversation(place, 1)?.pop().map(as_read) != *after {
            return Ok(Created::Overtaken);
        }
        let Standing { length, status, outcome, ended, wake, deadline } = &row.standing;
        let claim = row.claim.as_ref().filter(|_| ended.is_none());
        self.execute(
            "INSERT INTO runs VALUES (NULL, :id, :agent, :version, :domain, :session, :conversation, :key,
                coalesce(:build, (SELECT build FROM current WHERE agent = :agent AND domain = :domain)), :is_stateful,
                :started, :length, :status, :outcome, :ended, :wake, :deadline, :owner, :claim)",
            named_params! {
                ":id": row.id, ":agent": row.agent, ":version": row.version, ":domain": row.domain, ":session": row.session,
                ":conversation": row.conversation, ":key": key, ":build": build, ":is_stateful": row.is_stateful,
                ":started": int(row.started), ":length": int(*length), ":status": word_for(*status),
                ":outcome": outcome.as_ref().map(json).transpose()?, ":ended": ended.map(int), ":wake": wake.map(int),
                ":deadline": deadline.map(int), ":owner": claim.map(|_| self.own_name()).transpose()?, ":claim": claim,
            },
        )?;
        let number = self.connection.last_insert_rowid();
        files.iter().try_for_each(|file| self.keep(number, file))?;
        self.add_entries(number, 0, entries).map(|()| Created::New(number))
    }

    fn add_entries(&self, run: i64, first: usize, entries: &[Entry]) -> Stored<()> {
        (first..).zip(entries).try_for_each(|(position, entry)| {
            self.execute(
                "INSERT INTO facts VALUES (NULL, ?, ?, ?)",
                params![run, int(position), json(entry)?],
            )
            .map(drop)
        })
    }

    /// Adds entries, if they follow from all that the journal holds. A run that ends has no driver any more.
    ///
    /// `None` if it would be open again, and its conversation has gone on.
    pub fn append(
        &self,
        Append { run, entries, standing, held, taken }: &Append,
    ) -> Stored<Option<Appended>> {
        let (row, first) = (self.run_numbered(*run)?, standing.length - entries.len());
        let Some(row) = row.filter(|row| held.is_none() || row.claim == *held) else {
            return Ok(Some(Appended::Lost));
        };
        if row.standing.length != first {
            return Ok(Some(Appended::Behind));
        }
        if row.standing.ended.is_some() && !self.is_last(&row)? {
            return Ok(None);
        }
        self.add_entries(*run, first, entries)?;
        let Standing { length, status, outcome, ended, wake, deadline } = standing;
        let sql = "UPDATE runs SET length = ?, status = ?, wake = ?, deadline = ? WHERE number = ?";
        self.execute(sql, params![int(*length), word_for(*status), wake.map(int), deadline.map(int), run])?;
        // Apart, since each of these columns has an index to rewrite.
        if ended.is_some() || row.standing.ended.is_some() {
            let claim = taken.as_ref().filter(|_| ended.is_none());
            let owner = claim.map(|_| self.own_name()).transpose()?;
            let sql = "UPDATE runs SET outcome = ?, ended = ?, owner = ?, claim = ? WHERE number = ?";
            self.execute(
                sql,
                params![outcome.as_ref().map(json).transpose()?, ended.map(int), owner, claim, run],
            )?;
        }
        self.retire_bulletins(*run, entries, ended.is_some()).map(|()| Some(Appended::Done))
    }

    /// Whether no driver has it. `None` if it has ended or is gone.
    pub fn is_free(&self, run: i64) -> Stored<Option<bool>> {
        let sql = "SELECT owner FROM runs WHERE number = ? AND ended IS NULL";
        let Some(owner) = self.row(sql, [run], |row| row.get::<_, Option<String>>(0))? else {
            return Ok(None);
        };
        Ok(Some(!owner.map_or(Ok(false), |owner| self.is_alive(&owner))?))
    }

    /// Says whether it was free.
    pub fn claim(&self, run: i64, claim: &str) -> Stored<bool> {
        let is_free = self.is_free(run)? == Some(true);
        if is_free {
            self.execute(
                "UPDATE runs SET owner = ?, claim = ? WHERE number = ?",
                params![self.own_name()?, claim, run],
            )?;
        }
        Ok(is_free)
    }

    /// It is overdue only from now on.
    pub fn release(&self, run: i64, claim: &str) -> Stored<()> {
        self.execute(
            "UPDATE runs SET owner = NULL, claim = NULL, wake = max(wake, ?) WHERE number = ? AND claim = ?",
            params![int(crate::journal::now()), run, claim],
        )
        .map(drop)
    }

    /// Those that have no driver, the most overdue first. One that is queued needs none yet.
    ///
    /// A build takes its own, and the domain's current build takes all. Of another version than its own, it takes only
    /// what it has the checks for, or else what has been `stranded` since that time, so that it fails with the reason.
    pub(in crate::engine) fn unserved(
        &self,
        wanted: &Wanted,
        stranded: Millis,
        limit: usize,
    ) -> Stored<Vec<RunRow>> {
        let current = self.current(&wanted.agent, &wanted.domain)?;
        let is_current_build =
            current.as_ref().is_some_and(|(_, build)| build.as_ref() == Some(&wanted.build));
        let is_current = is_current_build && current.is_some_and(|(version, _)| version == wanted.version);
        self.runs_where(
            "INDEXED BY unserved_runs
             WHERE agent = :agent AND domain = :domain AND owner IS NULL AND wake IS NOT NULL AND NOT is_stateful
               AND (conversation = '' OR deadline <= :now OR NOT EXISTS (
                 SELECT 1 FROM runs AS earlier INDEXED BY open_in_conversation
                 WHERE agent = :agent AND domain = :domain AND conversation = runs.conversation AND conversation != ''
                   AND ended IS NULL AND number < runs.number))
               AND (version = :version AND (:is_current_build OR build = :build)
                 OR :is_current AND (version IN (SELECT value FROM json_each(:covered)) OR wake < :stranded))
             ORDER BY wake LIMIT :limit",
            named_params! {
                ":agent": wanted.agent, ":domain": wanted.domain, ":version": wanted.version, ":build": wanted.build,
                ":is_current_build": is_current_build, ":is_current": is_current, ":covered": json(&wanted.covered)?,
                ":stranded": int(stranded), ":now": int(crate::journal::now()), ":limit": int(limit),
            },
        )
    }

    pub fn delete(&self, run: i64) -> Stored<()> {
        self.release_files(run)?;
        [
            "DELETE FROM facts WHERE run = ?",
            "DELETE FROM bulletins WHERE run = ?",
            "DELETE FROM runs WHERE number = ?",
        ]
        .into_iter()
        .try_for_each(|sql| self.execute(sql, [run]).map(drop))
    }
}
