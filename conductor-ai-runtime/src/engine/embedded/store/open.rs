//! Opens a database, makes its tables, and refuses one that is not ours to write to.

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};
use rusqlite::{Connection, OpenFlags};

use super::owners::Owners;
use super::{Problem, Store, Stored};
use crate::journal::FORMAT;

/// `CoAI`, in the file's header.
const APPLICATION_ID: i32 = 0x436F_4149;
/// How long another process may keep the database locked.
const PATIENCE: Duration = Duration::from_secs(30);
const PATIENCE_WITH_READERS: Duration = Duration::from_millis(200);
const BETWEEN_TRIES: Duration = Duration::from_millis(1);

impl Store {
    /// In memory, unless it has a `path`.
    pub(in crate::engine::embedded) fn open(path: Option<&Path>) -> Stored<Self> {
        let store = match path {
            None => Self { connection: Connection::open_in_memory()?, owners: None },
            Some(path) => Self::open_file(path)?,
        };
        store.connection.set_prepared_statement_cache_capacity(64);
        if !store.has_tables()? {
            store.connection.execute_batch("BEGIN IMMEDIATE")?;
            // Another process may have been quicker.
            if !store.has_tables()? {
                store.connection.execute_batch(include_str!("schema.sql"))?;
                store.connection.pragma_update(None, "application_id", APPLICATION_ID)?;
                store.connection.pragma_update(None, "user_version", FORMAT)?;
            }
            store.connection.execute_batch("COMMIT")?;
        }
        Ok(store)
    }

    fn open_file(path: &Path) -> Stored<Self> {
        let mut options = OpenOptions::new();
        // SQLite gives its other files the same rights.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        if let Some(error) = options
            .write(true)
            .create_new(true)
            .open(path)
            .err()
            .filter(|error| error.kind() != ErrorKind::AlreadyExists)
        {
            return Err(error.into());
        }
        let path = path.canonicalize()?;
        let mut connection = Connection::open_with_flags(
            &path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        wait_for_locks(&mut connection)?;
        let store = Self { connection, owners: Some(Owners::beside(&path)) };
        store.has_tables()?;
        // Of two that switch a new file at once, one is refused without a wait.
        let switch = || Ok(store.connection.pragma_update(None, "journal_mode", "WAL")?);
        let patiently = ConstantBuilder::new().with_delay(Duration::from_millis(20)).with_max_times(100);
        switch
            .retry(patiently)
            .sleep(std::thread::sleep)
            .when(|problem: &Problem| problem.may_pass)
            .call()?;
        // What is deleted is overwritten. Without `fullfsync`, macOS leaves a commit in the drive's cache.
        store
            .connection
            .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")?;
        Ok(store)
    }

    /// A reader that takes long must not hold up all runs. The log is then overwritten as it is used.
    pub(in crate::engine::embedded) fn empty_log(&mut self) {
        drop(self.connection.busy_timeout(PATIENCE_WITH_READERS));
        drop(self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
        drop(wait_for_locks(&mut self.connection));
    }

    /// `false` for an empty database.
    fn has_tables(&self) -> Stored<bool> {
        let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let found: (i32, i64, i64) =
            self.connection.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
        match found {
            (0, 0, 0) => Ok(false),
            (APPLICATION_ID, format, _) if format == i64::from(FORMAT) => Ok(true),
            (APPLICATION_ID, format, _) => Err(Problem::lasting(format!(
                "it has format {format}, and this program reads {FORMAT}; update conductor-ai"
            ))),
            _ => Err(Problem::lasting("it is another program's database; choose another path")),
        }
    }
}

/// SQLite's own waits grow to 100 ms, in which a busy process would take the lock a hundred times.
/// Later versions of rusqlite need the `mut`.
fn wait_for_locks(connection: &mut Connection) -> rusqlite::Result<()> {
    connection.busy_handler(Some(|tries: i32| {
        std::thread::sleep(BETWEEN_TRIES);
        BETWEEN_TRIES * tries.unsigned_abs() < PATIENCE
    }))
}
