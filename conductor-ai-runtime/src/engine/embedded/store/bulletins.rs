//! Live text and progress, on their way to readers in any process.

use rusqlite::params;

use super::{Json, Store, Stored, int, json, natural};
use crate::engine::Posted;
use crate::journal::{Bulletin, Entry, Fact, Id, Millis, now};

/// After its step has ended, for a reader who is a little behind.
const KEPT_FOR: Millis = 30_000;

impl Store {
    /// It is dropped unless it comes from the run's driver.
    pub fn post(&self, run: i64, claim: &str, step: Id, bulletin: &Bulletin) -> Stored<()> {
        self.execute("DELETE FROM bulletins WHERE expires < ?", [int(now())])?;
        let sql = "INSERT INTO bulletins SELECT NULL, number, ?, length, NULL, ? FROM runs WHERE number = ? AND claim = ?";
        self.execute(sql, params![int(step), json(bulletin)?, run, claim]).map(drop)
    }

    /// Those after the one with the id `seen`, each with its own.
    pub fn bulletins(&self, run: i64, seen: i64) -> Stored<Vec<(i64, Posted)>> {
        self.rows(
            "SELECT id, step, after, bulletin FROM bulletins WHERE run = ? AND id > ? ORDER BY id",
            [run, seen],
            |row| {
                let Json(bulletin) = row.get(3)?;
                Ok((
                    row.get(0)?,
                    Posted { step: natural(row.get(1)?), after: natural(row.get(2)?), bulletin },
                ))
            },
        )
    }

    /// Those of the steps that `entries` finish, or all of a run that `has_ended`.
    pub(super) fn retire_bulletins(&self, run: i64, entries: &[Entry], has_ended: bool) -> Stored<()> {
        let sql = "UPDATE bulletins SET expires = ?1 WHERE run = ?2 AND expires IS NULL AND (?3 IS NULL OR step = ?3)";
        let finished = entries.iter().filter_map(|entry| match entry.fact {
            Fact::Finished { step, .. } => Some(Some(int(step))),
            _ => None,
        });
        let mut steps = finished.chain(has_ended.then_some(None));
        steps.try_for_each(|step| self.execute(sql, params![int(now() + KEPT_FOR), run, step]).map(drop))
    }
}
