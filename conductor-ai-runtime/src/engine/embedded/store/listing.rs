//! Finding runs, a page at a time.

use rusqlite::ToSql;

use super::runs::{COLUMNS, read_row, word_for};
use super::{Store, Stored, int, json};
use crate::Status;
use crate::engine::RunRow;
use crate::journal::Millis;

/// A run must meet every condition.
#[derive(Clone)]
pub(crate) struct Filter {
    pub agent: Option<String>,
    pub domain: Option<String>,
    pub session: Option<String>,
    /// Empty for any.
    pub statuses: Vec<Status>,
    pub is_unanswered: bool,
    pub since: Option<Millis>,
    pub before: Option<Millis>,
}

impl Store {
    /// Newest first, from the one before the run with the number `below`.
    pub fn list(&self, filter: &Filter, below: i64, limit: usize) -> Stored<Vec<RunRow>> {
        let is_open = !filter.statuses.is_empty() && !filter.statuses.contains(&Status::Ended);
        let index = match filter {
            Filter { session: Some(_), .. } => "INDEXED BY runs_by_session",
            _ if is_open => "INDEXED BY open_runs",
            Filter { is_unanswered: true, .. } => "INDEXED BY unanswered_runs",
            _ => "",
        };
        let statuses = json(&filter.statuses.iter().copied().map(word_for).collect::<Vec<_>>())?;
        let (since, before) = (filter.since.map(int), filter.before.map(int));
        let conditions: [(&str, Option<&dyn ToSql>); 7] = [
            ("number < ?", Some(&below)),
            ("agent = ?", filter.agent.as_ref().map(|agent| agent as _)),
            ("domain = ?", filter.domain.as_ref().map(|domain| domain as _)),
            ("session = ?", filter.session.as_ref().map(|session| session as _)),
            (
                "status IN (SELECT value FROM json_each(?))",
                (!filter.statuses.is_empty()).then_some(&statuses as _),
            ),
            ("started >= ?", since.as_ref().map(|time| time as _)),
            ("started < ?", before.as_ref().map(|time| time as _)),
        ];
        let (mut words, values): (Vec<&str>, Vec<&dyn ToSql>) =
            conditions.into_iter().filter_map(|(words, value)| Some((words, value?))).unzip();
        words.extend(is_open.then_some("ended IS NULL"));
        words.extend(filter.is_unanswered.then_some("outcome IS NOT NULL"));
        let sql = format!(
            "SELECT {COLUMNS} FROM runs {index} WHERE {} ORDER BY number DESC LIMIT {limit}",
            words.join(" AND ")
        );
        self.rows(&sql, &values[..], read_row)
    }

    #[cfg(feature = "inspector")]
    pub fn ids_beginning_with(&self, prefix: &str, limit: usize) -> Stored<Vec<String>> {
        // A range uses the index, as `LIKE` would not. No id has a later character than `~`.
        let sql = "SELECT id FROM runs WHERE id >= ?1 AND id < ?1 || '~' LIMIT ?2";
        self.rows(sql, (prefix, int(limit)), |row| row.get(0))
    }

    /// The first of the run's entries.
    #[cfg(feature = "inspector")]
    pub fn opening(&self, id: &str) -> Stored<Option<crate::journal::Entry>> {
        let sql = "SELECT entry FROM facts JOIN runs ON run = number WHERE runs.id = ? AND position = 0";
        self.row(sql, [id], |row| row.get(0).map(|super::Json(entry)| entry))
    }
}
