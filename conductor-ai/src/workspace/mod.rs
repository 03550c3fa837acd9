//! A folder that a model works in.

mod owner;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::context::Incarnation;
use crate::setup::SetupFault;
use crate::{ToolContext, ToolError};

/// How the name of a run's folder begins. Nothing else in its parent is ever removed.
const RUN_PREFIX: &str = "run-";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// A folder on the worker's machine that a model may change.
///
/// Any replica may serve any call. So with several, put it on a volume that they share, or make the agent
/// [`stateful`](crate::AgentBuilder::stateful).
///
/// ```
/// use std::time::Duration;
///
/// use conductor_ai::Workspace;
///
/// let project = Workspace::at("project");
/// let scratch = Workspace::per_run("/var/lib/analyst", Duration::from_secs(24 * 3600));
/// assert!(scratch.path("42").ends_with("run-42"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Workspace {
    root: PathBuf,
    /// If each run has its own: for how long one is kept after its last use.
    kept_for: Option<Duration>,
    pub(crate) allows_secret_files: bool,
}

/// The folder of one call.
#[derive(Debug)]
pub struct Opened {
    /// It exists.
    pub path: PathBuf,
    /// Whether it was made for this call.
    pub is_new: bool,
}

impl Workspace {
    /// This folder, for all runs. It must exist.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { root: folder.into(), kept_for: None, allows_secret_files: false }
    }

    /// An empty folder inside `parent` for each run, which the agents below that run share.
    ///
    /// One that no call has used for `kept_for` is removed when another is made, so allow for a run's longest wait.
    pub fn per_run(parent: impl Into<PathBuf>, kept_for: Duration) -> Self {
        Self { root: parent.into(), kept_for: Some(kept_for), allows_secret_files: false }
    }

    /// The folder of the run with this id, from which you can collect what it has made.
    ///
    /// If a deleted run had that id, its files are there until the new run first uses the workspace.
    pub fn path(&self, execution_id: &str) -> PathBuf {
        match self.kept_for {
            Some(_) => self.root.join(format!("{RUN_PREFIX}{}", utf8_percent_encode(execution_id, ESCAPED))),
            None => self.root.clone(),
        }
    }

    /// It blocks.
    pub(crate) fn open(&self, ctx: &ToolContext) -> Result<Opened, ToolError> {
        let path = self.path(ctx.topmost_run());
        let opened = match self.kept_for {
            Some(kept_for) => self.make(&path, kept_for, ctx.incarnation()),
            None => fs::read_dir(&path).map(|_| false),
        };
        let unusable =
            |error| SetupFault::new(format!("the workspace `{}` cannot be used: {error}", path.display()));
        Ok(Opened { is_new: opened.map_err(unusable)?, path })
    }

    /// Sees to it that a run's `folder` exists and is its own, and says whether it is new.
    fn make(&self, folder: &Path, kept_for: Duration, run: Option<&Incarnation>) -> io::Result<bool> {
        fs::create_dir_all(&self.root)?;
        if let Some(run) = run {
            owner::claim(folder, run)?;
        }
        // Before the folder is there, so that it is never taken for unused by an earlier run's marker.
        fs::write(use_marker(folder), "")?;
        let is_new = !folder.is_dir();
        if is_new {
            remove_unused(&self.root, kept_for);
            fs::create_dir_all(folder)?;
        }
        Ok(is_new)
    }
}

/// A file whose time is that of the folder's last use. It stands beside it, where no model can reach it.
fn use_marker(folder: &Path) -> PathBuf {
    folder.with_extension("used")
}

/// What cannot be removed now is tried again the next time.
fn remove_unused(parent: &Path, kept_for: Duration) {
    let look_at = |entry: fs::DirEntry| -> io::Result<()> {
        let (folder, marker) = (entry.path(), use_marker(&entry.path()));
        let is_ours =
            entry.file_name().to_string_lossy().starts_with(RUN_PREFIX) && entry.file_type()?.is_dir();
        if is_ours
            && SystemTime::now()
                .duration_since(marker.metadata()?.modified()?)
                .is_ok_and(|idle| idle > kept_for)
        {
            remove(&folder)?;
        }
        Ok(())
    };
    fs::read_dir(parent).into_iter().flatten().flatten().for_each(|entry| drop(look_at(entry)));
}

/// With the files that stand beside it.
fn remove(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder)?;
    drop(fs::remove_file(owner::list_of(folder)));
    fs::remove_file(use_marker(folder))
}
