//! Finds the lines that match a regular expression.

use std::ops::ControlFlow;
use std::path::Path;

use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::findings::{Findings, shown};
use super::folder::Folder;
use super::read::start_of_character;
use super::walk::Walk;
use crate::ToolError;

pub(super) const DESCRIPTION: &str = "Find lines in the workspace's text files, each as `path:line:text`. \
    It leaves out links, binary files, those that git ignores and build folders.";

/// How much of a long line is shown.
const EXCERPT_BYTES: usize = 300;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// A regular expression, which is matched within each line. Begin it with `(?i)` to ignore case.
    pattern: String,
    /// The relative path of a folder or a file. The default is the root.
    path: Option<String>,
    /// Search only the files that match this, such as `*.rs`.
    glob: Option<String>,
    /// Whether to search ignored files too.
    include_ignored: Option<bool>,
}

pub(super) fn run(folder: &Folder, arguments: &Arguments) -> Result<Findings, ToolError> {
    let pattern = Regex::new(&arguments.pattern).map_err(|error| {
        ToolError::terminal(format!(
            "`pattern` cannot be used; put `\\` before a sign that is meant as it is: {error}"
        ))
    })?;
    let walk = Walk {
        start: arguments.path.as_deref().unwrap_or("."),
        glob: arguments.glob.as_deref().filter(|glob| !glob.is_empty()),
        includes_ignored: arguments.include_ignored.unwrap_or(false),
    };
    folder.check_path(Path::new(walk.start)).map_err(|error| folder.explain(walk.start, &error))?;
    let findings = walk.run(folder, |entry, findings| {
        match entry.kind.is_file().then(|| folder.read_text(&entry.path)) {
            Some(Ok(Some(text))) => search(&pattern, &shown(&entry.path), &text, findings)?,
            Some(Err(error)) => findings.add_unread(&entry.path, &error),
            Some(Ok(None)) | None => {}
        }
        ControlFlow::Continue(())
    });
    findings.map_err(|error| folder.explain(walk.start, &error))
}

fn search(pattern: &Regex, path: &str, text: &[u8], findings: &mut Findings) -> ControlFlow<()> {
    let text = text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(text);
    for (index, line) in text.split_inclusive(|byte| *byte == b'\n').enumerate() {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if let Some(found) = pattern.find(line) {
            findings.add(format!("{path}:{}:{}", index + 1, excerpt(line, found.start())))?;
        }
    }
    ControlFlow::Continue(())
}

/// The line, or of a long one the part around `index`.
fn excerpt(line: &[u8], index: usize) -> String {
    let start = index.saturating_sub(EXCERPT_BYTES / 3).min(line.len().saturating_sub(EXCERPT_BYTES));
    let end = start_of_character(line, line.len().min(start + EXCERPT_BYTES));
    let start = start_of_character(line, start);
    let before = if start > 0 { format!("[{start} bytes]") } else { String::new() };
    let after = if end < line.len() { format!("[{} bytes]", line.len() - end) } else { String::new() };
    format!("{before}{}{after}", String::from_utf8_lossy(&line[start..end]))
}
