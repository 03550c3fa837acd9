//! Reads a range of a file of any size, a page at a time.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::num::NonZeroU64;
use std::path::Path;

use cap_std::fs::{File, OpenOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PAGE_BYTES;
use super::folder::{Folder, open_file, require_text};
use crate::ToolError;

pub(super) const DESCRIPTION: &str = "Read a text file of the workspace, or a range of its lines. \
    A long one comes in parts: to go on, call again with the arguments in `next`.";

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Arguments {
    /// The file's relative path, such as `docs/guide.md`.
    path: String,
    /// The first line to read, counted from 1.
    start_line: Option<NonZeroU64>,
    /// The last line to read.
    end_line: Option<NonZeroU64>,
    /// How much of the first line to leave out, to go on within a very long one.
    skip_bytes: Option<u64>,
}

#[derive(Serialize)]
pub(crate) struct Page {
    text: String,
    /// Where the range goes on, if it did not fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Position>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

#[derive(Serialize)]
struct Position {
    start_line: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    skip_bytes: Option<u64>,
}

/// A file whose reading ends with the call.
struct Cancellable<'a>(File, &'a Folder);

impl Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check_cancelled()?;
        self.0.read(buffer)
    }
}

pub(crate) fn run(folder: &Folder, arguments: &Arguments) -> Result<Page, ToolError> {
    read(folder, arguments).map_err(|error| folder.explain(&arguments.path, &error))
}

fn read(folder: &Folder, arguments: &Arguments) -> io::Result<Page> {
    let first = arguments.start_line.map_or(1, NonZeroU64::get);
    let last = arguments.end_line.map_or(u64::MAX, NonZeroU64::get);
    if last < first {
        return Err(io::Error::other("`end_line` is before `start_line`"));
    }
    let path = Path::new(&arguments.path);
    let file = open_file(&folder.dir, path, OpenOptions::new().read(true))?;
    folder.check_path(path)?;
    let mut reader = BufReader::new(Cancellable(file, folder));
    require_text(reader.fill_buf()?)?;
    let skipped = arguments.skip_bytes.unwrap_or(0);
    skip(&mut reader, first, skipped)?;

    let (bytes, next) = fill_page(reader, first, skipped, last)?;
    let text = String::from_utf8_lossy(&bytes);
    let note = matches!(text, Cow::Owned(_)).then_some("Bytes that are not UTF-8 are shown as \u{FFFD}.");
    Ok(Page { text: text.into_owned(), next, note })
}

fn skip(reader: &mut impl BufRead, to_line: u64, bytes: u64) -> io::Result<()> {
    for line in 1..to_line {
        let length = reader.skip_until(b'\n')?;
        if reader.fill_buf()?.is_empty() {
            let last = if length == 0 { line - 1 } else { line };
            return Err(io::Error::other(format!("it ends with line {last}")));
        }
    }
    let mut left = bytes;
    while left > 0 {
        let buffered = reader.fill_buf()?;
        let part = &buffered[..buffered.len().min(usize::try_from(left).unwrap_or(usize::MAX))];
        if part.is_empty() || part.contains(&b'\n') {
            return Err(io::Error::other(format!("line {to_line} is shorter than `skip_bytes`")));
        }
        let length = part.len();
        reader.consume(length);
        left -= length as u64;
    }
    Ok(())
}

/// Takes whole lines, unless the first is longer than a page.
fn fill_page(
    reader: impl BufRead,
    first: u64,
    skipped: u64,
    last: u64,
) -> io::Result<(Vec<u8>, Option<Position>)> {
    let (mut reader, mut page) = (reader.take(PAGE_BYTES as u64 + 1), Vec::new());
    for line in first..=last {
        let line_start = page.len();
        if reader.read_until(b'\n', &mut page)? == 0 {
            break;
        }
        if page.len() > PAGE_BYTES {
            let is_cut = line == first;
            page.truncate(if is_cut { start_of_character(&page, PAGE_BYTES) } else { line_start });
            let skip_bytes = is_cut.then_some(skipped + page.len() as u64);
            return Ok((page, Some(Position { start_line: line, skip_bytes })));
        }
    }
    Ok((page, None))
}

/// Where the UTF-8 character around `index` begins.
pub(super) fn start_of_character(bytes: &[u8], index: usize) -> usize {
    let continues = |index: &usize| bytes.get(*index).is_some_and(|byte| byte >> 6 == 0b10);
    (index.saturating_sub(3)..=index).rev().find(|index| !continues(index)).unwrap_or(index)
}
