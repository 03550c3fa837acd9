//! The directory where downloads are kept, shared by all processes of the user.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use fs4::fs_std::FileExt;

use super::failure;
use crate::config::variable;
use crate::{Error, Result};

pub(super) struct Cache(pub PathBuf);

impl Cache {
    pub fn open() -> Result<Self> {
        let directory = variable("CONDUCTOR_AI_CACHE_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("conductor-ai")));
        let directory =
            directory.ok_or_else(|| failure("there is no cache directory; set CONDUCTOR_AI_CACHE_DIR"))?;
        let created = fs::create_dir_all(&directory).and_then(|()| std::path::absolute(&directory));
        created.map(Self).map_err(|error| unusable(&directory, &error))
    }

    /// The path of `entry`. If it is missing, `make` creates it under that name in a scratch directory.
    /// It is moved here only once it is whole, so finding it here is enough.
    pub fn fill_once(&self, entry: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let path = self.0.join(entry);
        let _lock = self.lock(entry)?;
        if path.exists() {
            return Ok(path);
        }
        let scratch = self.0.join(format!("{entry}.partial"));
        drop(fs::remove_dir_all(&scratch));
        fs::create_dir_all(&scratch).map_err(|error| unusable(&scratch, &error))?;
        let filled = make(&scratch)
            .and_then(|()| fs::rename(scratch.join(entry), &path).map_err(|error| unusable(&path, &error)));
        drop(fs::remove_dir_all(&scratch));
        filled.map(|()| path)
    }

    /// Waits until no other process is filling `entry`. The system ends the lock with its holder.
    pub fn lock(&self, entry: &str) -> Result<File> {
        let path = self.0.join(format!("{entry}.lock"));
        let locked = File::create(&path).and_then(|file| {
            if !FileExt::try_lock_exclusive(&file)? {
                eprintln!("conductor-ai: waiting for another process to fetch {entry}");
                FileExt::lock_exclusive(&file)?;
            }
            Ok(file)
        });
        locked.map_err(|error| unusable(&path, &error))
    }
}

pub(super) fn unusable(path: &Path, error: &io::Error) -> Error {
    failure(format!(
        "cannot use `{}`: {error}; free some space, or set CONDUCTOR_AI_CACHE_DIR",
        path.display()
    ))
}
