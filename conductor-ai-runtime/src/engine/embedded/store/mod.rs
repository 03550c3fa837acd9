//! The SQLite database, and every query. All of it blocks, so only the [database's thread](super::database) calls it.

mod agents;
mod bulletins;
mod files;
mod listing;
mod open;
mod owners;
mod runs;
mod schedules;

use std::fmt;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::listing::Filter;
use self::owners::Owners;
pub(super) use self::runs::Wanted;
pub(crate) use self::runs::{Append, Created, NewRun};
pub(crate) use self::schedules::ScheduleRow;

pub(crate) struct Store {
    pub(super) connection: Connection,
    /// One in memory has none.
    owners: Option<Owners>,
}

/// Why the database cannot be used, with the remedy.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub text: String,
    /// Whether it may work later with the same settings.
    pub may_pass: bool,
}

pub(super) struct Change {
    pub run: i64,
    /// How many entries it has at least.
    pub length: usize,
    /// See [`Interest::Halts`](super::database::Interest::Halts).
    pub is_halt: bool,
}

pub(crate) type Stored<T> = Result<T, Problem>;

impl Problem {
    pub fn lasting(text: impl Into<String>) -> Self {
        Self { text: text.into(), may_pass: false }
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        let (text, may_pass) = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => ("its disk is full; free some space".to_owned(), true),
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                ("another process keeps it locked; end that one, or try again".to_owned(), true)
            }
            Some(ErrorCode::SystemIoFailure) => {
                (format!("its disk has failed or is full ({error}); check it"), true)
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                (format!("{error}; give this user the right to write to it and to its folder"), false)
            }
            Some(ErrorCode::NotADatabase) => {
                ("it is no SQLite database; choose another path".to_owned(), false)
            }
            _ => {
                (format!("it is damaged ({error}); restore it from a backup, or choose another path"), false)
            }
        };
        Self { text, may_pass }
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        let may_pass = error.kind() == std::io::ErrorKind::StorageFull;
        Self {
            text: format!("{error}; give it a folder that exists, has room, and that this user may write to"),
            may_pass,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// A column that holds JSON.
struct Json<T>(T);

/// What such a column is given. `ToSql` differs between the versions of rusqlite that we allow.
fn json(value: &impl Serialize) -> Stored<String> {
    serde_json::to_string(value)
        .map_err(|error| Problem::lasting(format!("a row cannot be written as JSON: {error}")))
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        // Serde's own message may quote a run's text.
        let unreadable = |_| FromSqlError::Other("a row is not in the form of its table".into());
        serde_json::from_str(value.as_str()?).map(Self).map_err(unreadable)
    }
}

/// A count or a time as SQLite holds it.
fn int(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn natural<T: TryFrom<i64> + Default>(number: i64) -> T {
    number.try_into().unwrap_or_default()
}

impl Store {
    fn execute(&self, sql: &str, values: impl Params) -> Stored<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(values)?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Stored<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map(values, read)?.collect::<Result<_, _>>()?)
    }

    /// For a query that gives one at most.
    fn row<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Stored<Option<T>> {
        Ok(self.rows(sql, values, read)?.pop())
    }

    pub(super) fn command(&self, sql: &str) -> Stored<()> {
        self.execute(sql, []).map(drop)
    }

    /// It changes whenever another connection has committed.
    pub(super) fn data_version(&self) -> Stored<i64> {
        Ok(self.row("PRAGMA data_version", [], |row| row.get(0))?.unwrap_or_default())
    }

    /// The ids of the latest fact and of the latest bulletin.
    pub(super) fn latest(&self) -> Stored<[i64; 2]> {
        let sql =
            "SELECT (SELECT coalesce(max(id), 0) FROM facts), (SELECT coalesce(max(id), 0) FROM bulletins)";
        Ok(self.row(sql, [], |row| Ok([row.get(0)?, row.get(1)?]))?.unwrap_or_default())
    }

    /// The runs that have got facts or bulletins since `seen`.
    pub(super) fn changed_runs(&self, seen: &mut [i64; 2]) -> Stored<Vec<Change>> {
        // The `+` keeps SQLite from grouping by an index of all facts, old ones too.
        let sql = "SELECT 0, max(id), run, max(position) + 1,
                       (SELECT status != 'running' OR deadline IS NOT NULL FROM runs WHERE number = run)
                   FROM facts WHERE id > ? GROUP BY +run
                   UNION ALL SELECT 1, max(id), run, 0, 0 FROM bulletins WHERE id > ? GROUP BY +run";
        let mut latest = *seen;
        let changed = self.rows(sql, *seen, |row| {
            let latest = &mut latest[usize::from(row.get::<_, bool>(0)?)];
            *latest = row.get::<_, i64>(1)?.max(*latest);
            Ok(Change { run: row.get(2)?, length: natural(row.get(3)?), is_halt: row.get(4)? })
        })?;
        *seen = latest;
        Ok(changed)
    }
}
