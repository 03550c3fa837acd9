//! Writes a whole file, or replaces a string in one.

use std::io;
use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use memchr::memmem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::encoding::{check_inserted, check_rewritten, check_sought};
use super::folder::{Folder, require_size, require_text};
use super::journal::{self, Journal};
use super::secrets::check_marks;
use super::target::{PlainPath, Target};
use crate::ToolError;

pub(super) const WRITE_DESCRIPTION: &str = "Write a whole file of the workspace, exactly as given. It replaces any that is there, and makes missing folders.";
pub(super) const REPLACE_DESCRIPTION: &str = "Replace an exact string in a file of the workspace. \
    Unless `replace_all` is set, it must occur once, so include enough of the text around it.";

#[derive(Deserialize, JsonSchema, Serialize)]
pub(super) struct Write {
    /// The file's relative path, such as `src/main.py`, with no `.` or `..` for a folder.
    path: String,
    /// All of its text.
    content: String,
}

#[derive(Deserialize, JsonSchema, Serialize)]
pub(super) struct Edit {
    /// The file's relative path, such as `src/main.py`, with no `.` or `..` for a folder.
    path: String,
    /// The text that is there now, with its indentation.
    old_text: String,
    /// What takes its place.
    new_text: String,
    /// Whether to replace it wherever it occurs.
    replace_all: Option<bool>,
}

/// A file's next content, and what the model is told of it.
struct Change {
    content: Vec<u8>,
    report: String,
}

pub(super) fn write(folder: &Folder, arguments: &Write) -> Result<String, ToolError> {
    let Write { path, content } = arguments;
    let written = change_once(folder, path, arguments, true, |target| {
        let exists = target.existing()?.is_some();
        if exists {
            folder.check_name(Path::new(path))?;
            check_marks(&folder.ctx, || target.read(), content)?;
        }
        let verb = if exists { "Overwrote" } else { "Created" };
        check_rewritten(|| target.read(), content)?;
        let report = format!("{verb} `{path}` with {} bytes.", content.len());
        Ok(Change { content: content.clone().into_bytes(), report })
    });
    written.map_err(|error| folder.explain(path, &error))
}

pub(super) fn replace(folder: &Folder, arguments: &Edit) -> Result<String, ToolError> {
    let replaced = change_once(folder, &arguments.path, arguments, false, |target| {
        // Even whether `old_text` is found would tell of a secret.
        folder.check_name(Path::new(&arguments.path))?;
        arguments.apply(&target.read()?)
    });
    replaced.map_err(|error| folder.explain(&arguments.path, &error))
}

fn change_once(
    folder: &Folder,
    path: &str,
    arguments: &impl Serialize,
    makes_folders: bool,
    prepare: impl FnOnce(&Target) -> io::Result<Change>,
) -> io::Result<String> {
    let path = PlainPath::parse(path)?;
    let digest = Sha256::digest(serde_json::to_vec(&(folder.ctx.idempotency_key(), arguments))?);
    let call = BASE64_URL_SAFE_NO_PAD.encode(digest);
    let draft = format!("{}-{call}", journal::FOLDER);

    let journal = Journal::lock(folder)?;
    let target = path.open(&folder.dir, makes_folders)?;
    if let Some(report) = journal.receipt(&call)?
        && !target.has_draft(&draft)?
    {
        return Ok(report);
    }
    // The receipt goes first: without its draft, it would say that the change was made.
    let clear = || journal.remove_receipt(&call).and_then(|()| target.remove_draft(&draft));
    clear()?;

    let Change { content, report } = prepare(&target)?;
    target
        .write_draft(&draft, &content)
        .and_then(|()| journal.write_receipt(&call, &report))
        .and_then(|()| target.adopt_draft(&draft))
        .inspect_err(|_| drop(clear()))?;
    Ok(report)
}

impl Edit {
    /// It works on bytes, so that whatever is not UTF-8 stays as it is.
    fn apply(&self, text: &[u8]) -> io::Result<Change> {
        require_text(text)?;
        if self.old_text.is_empty() {
            return Err(io::Error::other("`old_text` is empty"));
        }
        let (old, new) = self.with_line_ends_of(text);
        let starts = self.places(text, old.as_bytes())?;
        check_inserted(text, &new)?;
        require_size(
            (text.len() - starts.len() * old.len()).saturating_add(starts.len().saturating_mul(new.len())),
        )?;

        let (mut content, mut copied) = (Vec::new(), 0);
        for start in &starts {
            content.extend_from_slice(&text[copied..*start]);
            content.extend_from_slice(new.as_bytes());
            copied = start + old.len();
        }
        content.extend_from_slice(&text[copied..]);

        let place = match starts[..] {
            [only] => format!("at line {}", line_feeds(&text[..only]) + 1),
            _ => format!("in {} places", starts.len()),
        };
        let adapted = if new == self.new_text { "" } else { ", with the file's CRLF line ends" };
        Ok(Change { content, report: format!("Replaced it {place} of `{}`{adapted}.", self.path) })
    }

    /// Models write LF. That stands for CRLF in a file that has no other line ends, or where only that matches.
    fn with_line_ends_of(&self, text: &[u8]) -> (String, String) {
        let crlfs = memmem::find_iter(text, "\r\n").count();
        let has_crlf_only = crlfs == line_feeds(text);
        let is_verbatim =
            self.old_text.contains('\r') && memmem::find(text, self.old_text.as_bytes()).is_some();
        let wants_crlf = crlfs > 0
            && !is_verbatim
            && (has_crlf_only || memmem::find(text, self.old_text.as_bytes()).is_none());
        let adapt = |part: &str| {
            if wants_crlf { part.replace("\r\n", "\n").replace('\n', "\r\n") } else { part.to_owned() }
        };
        (adapt(&self.old_text), adapt(&self.new_text))
    }

    fn places(&self, text: &[u8], old: &[u8]) -> io::Result<Vec<usize>> {
        let Some(first) = memmem::find(text, old) else {
            check_sought(text, &self.old_text)?;
            return Err(io::Error::other(
                "`old_text` is not in it; read the file, and copy the text exactly",
            ));
        };
        if self.replace_all == Some(true) {
            return Ok(memmem::find_iter(text, old).collect());
        }
        // The second may overlap the first.
        let Some(gap) = memmem::find(&text[first + 1..], old) else { return Ok(vec![first]) };
        let [one, other] = [first, first + 1 + gap].map(|start| line_feeds(&text[..start]) + 1);
        Err(io::Error::other(format!(
            "`old_text` occurs more than once, first at lines {one} and {other}; give more of the text around it, or set `replace_all`"
        )))
    }
}

fn line_feeds(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}
