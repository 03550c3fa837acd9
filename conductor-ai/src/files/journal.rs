//! Lets one call at a time change a workspace, and has a call that is delivered twice change it once.
//!
//! A change writes a draft, then a receipt, and then renames the draft. So it was made if, and only if, its
//! receipt exists and its draft does not.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt};
use cap_std::fs::{Dir, File, OpenOptions};
use fs4::fs_std::FileExt;

use super::folder::{Folder, open_file, read_whole};

/// It is in the workspace, since that is all that replicas share.
pub(super) const FOLDER: &str = ".conductor-ai";
const RECEIPT_SUFFIX: &str = ".done";
const RECEIPTS_KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// The right to change a workspace, until it is dropped or the process dies.
pub(super) struct Journal {
    dir: Dir,
    lock: std::fs::File,
}

impl Journal {
    pub fn lock(folder: &Folder) -> io::Result<Self> {
        let journal = Self::open(&folder.dir).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("the workspace's folder `{FOLDER}` cannot be written to: {error}"),
            )
        })?;
        let began = Instant::now();
        while !FileExt::try_lock_exclusive(&journal.lock)? {
            folder.check_cancelled()?;
            if began.elapsed() > LOCK_PATIENCE {
                return Err(io::Error::new(
                    ErrorKind::TimedOut,
                    "another process keeps the workspace locked",
                ));
            }
            std::thread::sleep(LOCK_PAUSE);
        }
        folder.check_cancelled()?;
        journal.remove_old_receipts();
        Ok(journal)
    }

    fn open(root: &Dir) -> io::Result<Self> {
        root.create_dir_all(FOLDER)?;
        let dir = root.open_dir_nofollow(FOLDER)?;
        if !dir.exists(".gitignore") {
            create(&dir, ".gitignore")?.write_all(b"*\n")?;
        }
        Ok(Self { lock: create(&dir, "lock")?.into_std(), dir })
    }

    /// What the model was to be told of this call, if that has come as far as its receipt.
    pub fn receipt(&self, call: &str) -> io::Result<Option<String>> {
        match open_file(&self.dir, Path::new(&receipt_name(call)), OpenOptions::new().read(true)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => Ok(Some(String::from_utf8_lossy(&read_whole(file?)?).into_owned())),
        }
    }

    pub fn write_receipt(&self, call: &str, report: &str) -> io::Result<()> {
        let mut file = create(&self.dir, &receipt_name(call))?;
        file.write_all(report.as_bytes())?;
        file.sync_all()
    }

    pub fn remove_receipt(&self, call: &str) -> io::Result<()> {
        match self.dir.remove_file(receipt_name(call)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }

    /// What cannot be removed now is tried again the next time.
    fn remove_old_receipts(&self) {
        for entry in self.dir.entries().into_iter().flatten().flatten() {
            let written = entry.metadata().and_then(|metadata| metadata.modified());
            let is_old =
                written.is_ok_and(|time| time.into_std().elapsed().is_ok_and(|age| age > RECEIPTS_KEPT_FOR));
            if is_old && entry.file_name().to_string_lossy().ends_with(RECEIPT_SUFFIX) {
                entry.remove_file().ok();
            }
        }
    }
}

/// A child that another thread has just forked shares the open file, so closing it would not be enough.
impl Drop for Journal {
    fn drop(&mut self) {
        FileExt::unlock(&self.lock).ok();
    }
}

fn receipt_name(call: &str) -> String {
    format!("{call}{RECEIPT_SUFFIX}")
}

fn create(dir: &Dir, name: &str) -> io::Result<File> {
    open_file(dir, Path::new(name), OpenOptions::new().write(true).create(true).follow(FollowSymlinks::No))
}
