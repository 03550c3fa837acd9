//! Files, and the runs that hold them.

use rusqlite::params;

use super::{Store, Stored};
use crate::files::File;

impl Store {
    pub fn file(&self, key: &str) -> Stored<Option<String>> {
        self.row("SELECT text FROM files WHERE key = ?", [key], |row| row.get(0))
    }

    /// A run that has been deleted holds nothing.
    pub fn keep(&self, run: i64, File { key, text }: &File) -> Stored<()> {
        let is_held = self.execute(
            "INSERT OR REPLACE INTO holds SELECT number, ? FROM runs WHERE number = ?",
            params![key, run],
        )? > 0;
        match text.as_ref().filter(|_| is_held) {
            Some(text) => self.execute("INSERT OR IGNORE INTO files VALUES (?, ?)", [key, text]).map(drop),
            None => Ok(()),
        }
    }

    pub(super) fn release_files(&self, run: i64) -> Stored<()> {
        self.execute(
            "DELETE FROM files WHERE key IN (SELECT file FROM holds WHERE run = ?1)
               AND NOT EXISTS (SELECT 1 FROM holds WHERE file = key AND run != ?1)",
            [run],
        )?;
        self.execute("DELETE FROM holds WHERE run = ?", [run]).map(drop)
    }
}
