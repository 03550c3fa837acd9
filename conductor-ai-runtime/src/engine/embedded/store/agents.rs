//! The versions of agents, and which is current.

use rusqlite::params;

use super::{Json, Store, Stored, json};
use crate::machine::Program;

impl Store {
    /// An unchanged agent keeps its number.
    pub fn register(&self, program: &Program, fingerprint: &str) -> Stored<u32> {
        let agent = &program.name;
        let known = "SELECT version FROM versions WHERE agent = ? AND fingerprint = ?";
        if let Some(version) = self.row(known, [agent, fingerprint], |row| row.get(0))? {
            return Ok(version);
        }
        let version = self.highest_version(agent)?.map_or(1, |highest| highest + 1);
        self.execute(
            "INSERT INTO versions VALUES (?, ?, ?, ?)",
            params![agent, version, fingerprint, json(program)?],
        )?;
        Ok(version)
    }

    pub fn highest_version(&self, agent: &str) -> Stored<Option<u32>> {
        Ok(self
            .row("SELECT max(version) FROM versions WHERE agent = ?", [agent], |row| row.get(0))?
            .flatten())
    }

    /// Highest first.
    pub fn versions(&self, agent: &str) -> Stored<Vec<u32>> {
        self.rows("SELECT version FROM versions WHERE agent = ? ORDER BY version DESC", [agent], |row| {
            row.get(0)
        })
    }

    pub fn program(&self, agent: &str, version: u32) -> Stored<Option<Program>> {
        let sql = "SELECT program FROM versions WHERE agent = ? AND version = ?";
        self.row(sql, params![agent, version], |row| row.get(0).map(|Json(program)| program))
    }

    /// Only a process that serves it names its `build`.
    pub fn make_current(&self, agent: &str, domain: &str, version: u32, build: Option<&str>) -> Stored<()> {
        let sql = "INSERT INTO current VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET version = ?3, build = coalesce(?4, build)";
        self.execute(sql, params![agent, domain, version, build]).map(drop)
    }

    /// The version and the build of a domain, or else the highest version.
    pub fn current(&self, agent: &str, domain: &str) -> Stored<Option<(u32, Option<String>)>> {
        let sql = "SELECT version, build FROM current WHERE agent = ? AND domain = ?";
        match self.row(sql, [agent, domain], |row| Ok((row.get(0)?, row.get(1)?)))? {
            None => Ok(self.highest_version(agent)?.map(|highest| (highest, None))),
            found => Ok(found),
        }
    }
}
