//! Whose folder it is, when several runs have had one id.
//!
//! A file beside the folder lists the nonce of each, and the last is the owner. A run is added only after the folder
//! of the one before has gone, so a worker that dies halfway leaves the rest to the next call.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs4::fs_std::FileExt;

use super::{remove, use_marker};
use crate::context::Incarnation;

pub(super) fn list_of(folder: &Path) -> PathBuf {
    folder.with_extension("owners")
}

/// Makes `run` the owner of `folder`, and removes the folder if it was another's.
pub(super) fn claim(folder: &Path, run: &Incarnation) -> io::Result<()> {
    let list = File::options().read(true).append(true).create(true).open(list_of(folder))?;
    FileExt::lock_exclusive(&list)?;
    let claimed = take_over(&list, folder, run);
    // A child that another thread has just forked shares the open file, so closing it would not be enough.
    FileExt::unlock(&list)?;
    if let Some(aside) = claimed? {
        // What cannot be removed now goes with the unused folders.
        drop(remove(&aside));
    }
    Ok(())
}

/// Gives the place to which it has moved an earlier run's folder.
fn take_over(mut list: &File, folder: &Path, run: &Incarnation) -> io::Result<Option<PathBuf>> {
    let mut text = String::new();
    list.read_to_string(&mut text)?;
    let is_anothers = match text.split_whitespace().next_back() {
        Some(owner) if owner == run.nonce => return Ok(None),
        Some(_) if text.split_whitespace().any(|earlier| earlier == run.nonce) => {
            return Err(io::Error::other("this run has been deleted, and another has its id"));
        }
        Some(_) => true,
        None => was_used_before(folder, run),
    };
    let aside = (is_anothers && folder.try_exists()?).then(|| move_aside(folder)).transpose()?;
    // The line break comes first, in case the last write was cut short.
    list.write_all(format!("\n{}", run.nonce).as_bytes())?;
    list.sync_all()?;
    Ok(aside)
}

/// A worker of release 0.1.0 lists no owner, and may have made the folder for this very run.
fn was_used_before(folder: &Path, run: &Incarnation) -> bool {
    let used = use_marker(folder).metadata().and_then(|marker| marker.modified());
    used.is_ok_and(|used| run.began.is_some_and(|began| used < began))
}

/// Unlike a removal this is atomic, and no rights on what is inside can prevent it.
fn move_aside(folder: &Path) -> io::Result<PathBuf> {
    // No run's folder has `_` in its name.
    let mut name = folder.as_os_str().to_owned();
    name.push(format!("_{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos()));
    let aside = PathBuf::from(name);
    fs::write(use_marker(&aside), "")?;
    fs::rename(folder, &aside)?;
    Ok(aside)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::context::ContextParts;
    use crate::{ToolError, Workspace};

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Adds a file for the run with this nonce, and counts the files.
    fn add(parent: &Path, run: Option<(&str, Option<SystemTime>)>, file: &str) -> Result<usize, ToolError> {
        let incarnation = run.map(|(nonce, began)| Incarnation { nonce: nonce.to_owned(), began });
        let ctx = ContextParts { execution_id: "7".to_owned(), incarnation, ..ContextParts::default() };
        let folder = Workspace::per_run(parent, HOUR).open(&ctx.into_context())?.path;
        fs::write(folder.join(file), "")?;
        Ok(fs::read_dir(folder)?.count())
    }

    #[test]
    fn racing_calls_lose_only_the_earlier_runs_files_and_its_late_call_is_refused() {
        let parent = tempfile::tempdir().unwrap();
        let parent = parent.path();
        for nonce in (0..20).map(|run| format!("run{run}")) {
            std::thread::scope(|scope| {
                for call in 0..8 {
                    let nonce = &nonce;
                    scope
                        .spawn(move || add(parent, Some((nonce, None)), &format!("{nonce}-{call}")).unwrap());
                }
            });
            assert_eq!(add(parent, Some((&nonce, None)), "last").unwrap(), 9);
        }
        assert!(add(parent, Some(("run3", None)), "late").is_err());
        assert_eq!(add(parent, Some(("run19", None)), "last").unwrap(), 9);
        assert_eq!(fs::read_dir(parent).unwrap().count(), 3);
    }

    #[test]
    fn a_folder_without_an_owner_is_kept_unless_it_was_last_used_before_the_run_began() {
        let now = SystemTime::now();
        for (began, files) in [(None, 2), (Some(now - HOUR), 2), (Some(now + HOUR), 1)] {
            let parent = tempfile::tempdir().unwrap();
            add(parent.path(), None, "a").unwrap();
            assert_eq!(add(parent.path(), Some(("new", began)), "b").unwrap(), files);
            assert_eq!(add(parent.path(), Some(("new", began)), "c").unwrap(), files + 1);
        }
    }

    #[test]
    fn a_takeover_that_broke_off_is_finished() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("run-7");
        add(parent.path(), Some(("old", None)), "a").unwrap();
        move_aside(&folder).unwrap();
        fs::write(list_of(&folder), "\nold\nne").unwrap();
        assert_eq!(["b", "c"].map(|file| add(parent.path(), Some(("new", None)), file).unwrap()), [1, 2]);
    }
}
