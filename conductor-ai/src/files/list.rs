//! Lists a folder, or the files below it.

use std::io;

use schemars::JsonSchema;
use serde::Deserialize;

use super::findings::{Findings, shown};
use super::folder::Folder;
use super::walk::{Entry, Walk, entries, resolve};
use crate::ToolError;

pub(super) const DESCRIPTION: &str = "List what is directly in a folder of the workspace. \
    With `glob`, list the files at any depth that match it, except those that git ignores and build folders.";

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct Arguments {
    /// The folder's relative path. The default is the root.
    path: Option<String>,
    /// Such as `*.rs` or `src/**/test_*.py`, or `*` for all.
    glob: Option<String>,
    /// Whether `glob` also finds ignored files.
    include_ignored: Option<bool>,
}

#[cfg(feature = "skills")]
impl Arguments {
    pub(crate) fn all_files() -> Self {
        Self { glob: Some("*".to_owned()), ..Self::default() }
    }
}

pub(crate) fn run(folder: &Folder, arguments: &Arguments) -> Result<Findings, ToolError> {
    let start = arguments.path.as_deref().unwrap_or(".");
    let includes_ignored = arguments.include_ignored.unwrap_or(false);
    let findings = match arguments.glob.as_deref().filter(|glob| !glob.is_empty()) {
        None => list_one(folder, start),
        glob => {
            Walk { start, glob, includes_ignored }.run(folder, |entry, findings| findings.add(line(entry)))
        }
    };
    findings.map_err(|error| folder.explain(start, &error))
}

fn list_one(folder: &Folder, path: &str) -> io::Result<Findings> {
    let mut findings = Findings::default();
    for entry in entries(folder, &resolve(folder, path)?)? {
        if findings.add(line(&entry)).is_break() {
            break;
        }
    }
    Ok(findings)
}

fn line(Entry { path, kind }: &Entry) -> String {
    let suffix = match kind {
        _ if kind.is_file() => "",
        _ if kind.is_dir() => "/",
        _ if kind.is_symlink() => " (a link)",
        _ => " (no regular file)",
    };
    shown(path) + suffix
}
