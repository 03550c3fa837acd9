//! The result of a listing or a search, which keeps to a page.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use super::PAGE_BYTES;

/// How many of the paths that cannot be read are named.
const MAX_UNREAD: usize = 10;

/// The lines of a result, and what it leaves out.
#[derive(Default, serde::Serialize)]
pub(crate) struct Findings {
    found: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<String>,
    #[serde(skip)]
    bytes: usize,
}

impl Findings {
    /// Breaks once the page is full.
    pub(super) fn add(&mut self, line: String) -> ControlFlow<()> {
        self.bytes += line.len() + 1;
        if self.bytes > PAGE_BYTES {
            self.more = Some("There are more than fit. Narrow the request.");
            return ControlFlow::Break(());
        }
        self.found.push(line);
        ControlFlow::Continue(())
    }

    pub(super) fn add_unread(&mut self, path: &Path, error: &io::Error) {
        let line = format!("{}: {error}", shown(path));
        if self.unread.len() < MAX_UNREAD && self.bytes + line.len() <= PAGE_BYTES {
            self.bytes += line.len();
            self.unread.push(line);
        }
    }
}

/// A path as the tools take it.
pub(super) fn shown(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
