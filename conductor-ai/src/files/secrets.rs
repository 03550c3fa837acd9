//! Keeps the files that usually hold secrets from a model, and a credential from being overwritten by its mask.

use std::io;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use memchr::memmem;
use percent_encoding::percent_decode;
use serde_json::Value;

use super::spelling::plainest;
use crate::ToolContext;

/// These show which variables there are, without their values.
const TEMPLATES: [&str; 4] = [".env.example", ".env.sample", ".env.template", ".env.dist"];
/// The runtime masks no shorter value, so a mark cannot stand for one.
const MIN_MASKED_BYTES: usize = 4;

/// Fails if the file at `path` usually holds secrets, by its name alone.
pub(super) fn check_name(path: &Path) -> io::Result<()> {
    let mut parts = path.iter().rev().map(|part| plainest(&part.to_string_lossy()));
    let name = parts.next().unwrap_or_default();
    let kind = if name == ".env" || (name.starts_with(".env.") && !TEMPLATES.contains(&&*name)) {
        "a `.env` file"
    } else if name == "config" && parts.any(|folder| folder == ".git") {
        // A submodule's lies deeper in `.git`.
        "git's `config`"
    } else {
        return Ok(());
    };
    Err(io::Error::other(format!("{kind} may hold secrets, so it is neither shown nor changed")))
}

/// Of `content`, which is to take the place of the file that `read` gives.
pub(super) fn check_marks(
    ctx: &ToolContext,
    read: impl FnOnce() -> io::Result<Vec<u8>>,
    content: &str,
) -> io::Result<()> {
    let marked: Vec<_> = ctx
        .credentials()
        .iter()
        .map(|(name, secret)| (format!("[{name}]"), secret.expose().trim()))
        .filter(|(mark, value)| value.len() >= MIN_MASKED_BYTES && content.contains(mark))
        .collect();
    if marked.is_empty() {
        return Ok(());
    }
    let file = read()?;
    marked.iter().find(|(_, value)| holds(&file, value)).map_or(Ok(()), |(mark, _)| {
        Err(io::Error::other(format!(
            "it holds a secret that you are shown as `{mark}`, and `content` would put that mark in its place; \
             use `replace_in_file` for the parts that change, and leave the mark out of them"
        )))
    })
}

/// As it is, or as a URL, JSON or base64 writes it, since those are masked too.
fn holds(file: &[u8], value: &str) -> bool {
    let quoted = Value::from(value).to_string();
    let forms = [value, &quoted[1..quoted.len() - 1], &BASE64_STANDARD_NO_PAD.encode(value)];
    forms.iter().any(|form| memmem::find(file, form.as_bytes()).is_some())
        || memmem::find(&percent_decode(file).collect::<Vec<_>>(), value.as_bytes()).is_some()
}
