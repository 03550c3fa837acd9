//! Tells whether a process that has claimed runs is still alive.
//!
//! Each holds the lock of a file of its own, which the system frees when it dies. So no lease has to run out, a frozen
//! process keeps its runs, and nothing depends on a thread getting its turn.

use std::cell::OnceCell;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs4::fs_std::FileExt;

use super::{Store, Stored};
use crate::random_id;

/// A file that is younger may be about to be locked.
const STALE_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Owners {
    folder: PathBuf,
    /// This process's name and lock, once it has claimed a run.
    own: OnceCell<(String, File)>,
}

impl Owners {
    pub fn beside(database: &Path) -> Self {
        let mut folder = database.as_os_str().to_owned();
        folder.push("-owners");
        Self { folder: folder.into(), own: OnceCell::new() }
    }

    fn own_name(&self) -> io::Result<&str> {
        if let Some((name, _)) = self.own.get() {
            return Ok(name);
        }
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        self.remove_stale_files()?;
        let name = random_id();
        let file = File::create_new(self.folder.join(&name))?;
        FileExt::lock_exclusive(&file)?;
        Ok(&self.own.get_or_init(|| (name, file)).0)
    }

    fn remove_stale_files(&self) -> io::Result<()> {
        for entry in self.folder.read_dir()?.flatten() {
            let age =
                entry.metadata().and_then(|about| about.modified()).ok().and_then(|time| time.elapsed().ok());
            if age > Some(STALE_AFTER) && !is_locked(&entry.path())? {
                drop(std::fs::remove_file(entry.path()));
            }
        }
        Ok(())
    }

    fn is_alive(&self, name: &str) -> io::Result<bool> {
        Ok(self.own.get().is_some_and(|(own, _)| own == name) || is_locked(&self.folder.join(name))?)
    }
}

/// It asks for a shared lock, so that two who ask at once do not take each other for the owner.
fn is_locked(path: &Path) -> io::Result<bool> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        file => Ok(!FileExt::try_lock_shared(&file?)?),
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        if let Some((name, file)) = self.own.take() {
            drop(file);
            drop(std::fs::remove_file(self.folder.join(name)));
        }
    }
}

impl Store {
    pub(super) fn own_name(&self) -> Stored<&str> {
        Ok(self.owners.as_ref().map_or(Ok("memory"), Owners::own_name)?)
    }

    pub(super) fn is_alive(&self, owner: &str) -> Stored<bool> {
        Ok(self.owners.as_ref().map_or(Ok(true), |owners| owners.is_alive(owner))?)
    }

    /// Those that have died with runs in their name.
    pub fn dead_owners(&self) -> Stored<Vec<String>> {
        let (mut dead, mut last) = (Vec::new(), String::new());
        let sql = "SELECT owner FROM runs WHERE owner > ? ORDER BY owner LIMIT 1";
        while let Some(owner) = self.row(sql, [&last], |row| row.get::<_, String>(0))? {
            if !self.is_alive(&owner)? {
                dead.push(owner.clone());
            }
            last = owner;
        }
        Ok(dead)
    }

    pub fn release_all_of(&self, owner: &str) -> Stored<()> {
        let sql = "UPDATE runs SET owner = NULL, claim = NULL, wake = max(wake, ?) WHERE owner = ?";
        self.execute(sql, (super::int(crate::journal::now()), owner)).map(drop)
    }
}
