//! Schedules, each with the time at which it next fires.

use rusqlite::{Row, params};

use super::{Json, Store, Stored, int, json, natural};
use crate::journal::{Millis, Opening};

pub(crate) struct ScheduleRow {
    pub name: String,
    pub cron: String,
    pub is_paused: bool,
    pub next: Millis,
    pub agent: String,
    pub version: u32,
    pub domain: String,
    pub opening: Opening,
}

fn read_row(row: &Row<'_>) -> rusqlite::Result<ScheduleRow> {
    let Json(opening) = row.get(7)?;
    Ok(ScheduleRow {
        name: row.get(0)?,
        cron: row.get(1)?,
        is_paused: row.get(2)?,
        next: natural(row.get(3)?),
        agent: row.get(4)?,
        version: row.get(5)?,
        domain: row.get(6)?,
        opening,
    })
}

impl Store {
    pub fn schedule(&self, name: &str) -> Stored<Option<ScheduleRow>> {
        self.row("SELECT * FROM schedules WHERE name = ?", [name], read_row)
    }

    pub fn schedules(&self, agent: &str) -> Stored<Vec<ScheduleRow>> {
        self.rows("SELECT * FROM schedules WHERE agent = ? ORDER BY name", [agent], read_row)
    }

    pub fn due_schedules(&self, agent: &str, domain: &str, now: Millis) -> Stored<Vec<ScheduleRow>> {
        let sql = "SELECT * FROM schedules WHERE agent = ? AND domain = ? AND next <= ? AND NOT is_paused";
        self.rows(sql, params![agent, domain, int(now)], read_row)
    }

    pub fn put_schedule(&self, row: &ScheduleRow) -> Stored<()> {
        let ScheduleRow { name, cron, is_paused, next, agent, version, domain, opening } = row;
        let values = params![name, cron, is_paused, int(*next), agent, version, domain, json(opening)?];
        self.execute("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    /// Says whether it was still due at that time, so that only one process fires it.
    pub fn move_schedule(&self, name: &str, due: Millis, next: Millis) -> Stored<bool> {
        let sql = "UPDATE schedules SET next = ? WHERE name = ? AND next = ? AND NOT is_paused";
        Ok(self.execute(sql, params![int(next), name, int(due)])? > 0)
    }

    /// Says whether there was one.
    pub fn delete_schedule(&self, name: &str) -> Stored<bool> {
        Ok(self.execute("DELETE FROM schedules WHERE name = ?", [name])? > 0)
    }
}
