//! What a feature cannot do without, beside its model's requests.

use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::Connection;
use serde_json::Value;

use super::model::prose;

pub struct Floor {
    pub time: Duration,
    /// How many of the model's requests can go at once.
    pub lanes: usize,
}

impl Floor {
    pub const NONE: Self = Self { time: Duration::ZERO, lanes: 1 };

    /// One for each outcome that must be on the disk before the next step begins.
    pub fn syncs(count: usize) -> Result<Self> {
        Self::NONE.storing(count, 1, &prose(100, 0))
    }

    /// Adds so many `syncs`, each of as many `rows` with this `text`.
    pub fn storing(self, syncs: usize, rows: usize, text: &str) -> Result<Self> {
        let folder = tempfile::tempdir_in("target")?;
        let mut file = Connection::open(folder.path().join("floor.db"))?;
        file.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE steps (text)",
        )?;
        self.and(|| {
            for _ in 0..syncs {
                let transaction = file.transaction()?;
                for _ in 0..rows {
                    transaction.prepare_cached("INSERT INTO steps VALUES (?)")?.execute([text])?;
                }
                transaction.commit()?;
            }
            Ok(())
        })
    }

    /// Adds the reading and parsing of the latest run's facts, if the engine is a file.
    pub fn reading(self, engine_url: &str) -> Result<Self> {
        self.querying(engine_url, "SELECT entry FROM facts WHERE run = (SELECT max(number) FROM runs)")
    }

    /// The same for any query that gives JSON.
    pub fn querying(self, engine_url: &str, sql: &str) -> Result<Self> {
        let Some(path) = engine_url.strip_prefix("sqlite:") else { return Ok(self) };
        let file = Connection::open(path)?;
        self.and(|| {
            let mut query = file.prepare(sql)?;
            let rows = query
                .query_and_then([], |row| anyhow::Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?))?;
            rows.collect::<Result<Vec<Value>>>().map(drop)
        })
    }

    pub fn and(self, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let began = Instant::now();
        work()?;
        Ok(self.plus(began.elapsed()))
    }

    pub fn plus(self, time: Duration) -> Self {
        Self { time: self.time + time, ..self }
    }

    pub fn in_lanes(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }
}
