//! The tool with which a model reads and searches what was left out of a long result.

use std::fmt::Write;
use std::sync::LazyLock;

use conductor_ai::__runtime::{Retries, tool_spec};
use conductor_ai::{ToolDef, ToolError, ToolResult};
use regex::Regex;
use serde::Deserialize;

use super::files::unstored;
use super::{Doer, Errand, Scene, Setting};
use crate::files::key_of;
use crate::files::long::{READ_TOOL, read_tool};
use crate::host::arguments::form;
use crate::journal::{Changes, Output};
use crate::machine::{Report, Subject};
use crate::protocol::limits::MAX_RESULT_BYTES;

const PAGE_BYTES: usize = 24 * 1024;
const MAX_MATCHES: usize = 50;
/// Of a match's line: before its start, and from there on.
const BYTES_BEFORE: usize = 120;
const BYTES_AFTER: usize = 300;

static TOOL: LazyLock<ToolDef> = LazyLock::new(read_tool);

#[derive(Deserialize)]
struct Wanted {
    id: String,
    pattern: Option<String>,
    offset: Option<usize>,
}

pub(super) async fn call(setting: Setting<'_>, subject: Subject) -> Report {
    let scene = Scene::enter(setting, Errand::new(READ_TOOL, Doer::Runtime, [].into())).await?;
    let read = async {
        let arguments = tool_spec(&TOOL).decode(subject.call.arguments, form(subject.is_decoded))?;
        let Wanted { id, pattern, offset } =
            serde_json::from_value(arguments).map_err(|error| ToolError::terminal(error.to_string()))?;
        let pattern = pattern
            .filter(|pattern| !pattern.is_empty())
            .map(|pattern| Regex::new(&format!("(?mR){pattern}")));
        let pattern = pattern
            .transpose()
            .map_err(|error| ToolError::terminal(format!("Invalid `pattern`: {error}")))?;
        let (key, _room) = (key_of(&scene.place.scope, id.trim()), scene.room_for(MAX_RESULT_BYTES).await);
        let text = scene.venue.file(&key).await.map_err(|error| unstored(&error))?;
        let text =
            text.ok_or_else(|| ToolError::terminal(format!("No result with the id {id:?} is stored.")))?;
        let from = boundary(&text, offset.unwrap_or(0));
        let work =
            move || pattern.map_or_else(|| page(&text, from), |pattern| matches(&text, &pattern, from));
        let shown = tokio::task::spawn_blocking(work).await?;
        Ok(Output::Returned(ToolResult::Value(shown.into()), Changes::default()))
    };
    scene.report(read.await, Retries::default())
}

/// The last one up to `index`.
fn boundary(text: &str, index: usize) -> usize {
    (0..=index.min(text.len())).rfind(|index| text.is_char_boundary(*index)).unwrap_or(0)
}

fn page(text: &str, from: usize) -> String {
    let (end, all) = (boundary(text, from + PAGE_BYTES), text.len());
    let next = if end < all {
        format!("It goes on at the offset {end} of {all}.")
    } else {
        format!("It ends at {all}.")
    };
    format!("{}\n[{next}]", &text[from..end])
}

fn matches(text: &str, pattern: &Regex, mut from: usize) -> String {
    let mut lines = String::new();
    for _ in 0..MAX_MATCHES {
        let Some(found) =
            pattern.find_at(text, from).map(|found| found.start()).filter(|found| *found < text.len())
        else {
            return if lines.is_empty() { "Nothing matches.".to_owned() } else { lines };
        };
        let before = text[boundary(text, found.saturating_sub(BYTES_BEFORE))..found]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let after =
            text[found..boundary(text, found + BYTES_AFTER)].split_inclusive('\n').next().unwrap_or_default();
        let _ = writeln!(lines, "{}: {before}{}", found - before.len(), after.trim_end());
        from = found + after.len();
    }
    format!("{lines}[There may be more from the offset {from}.]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_add_up_to_the_text_and_a_search_goes_on_where_it_has_stopped() {
        let text = format!("a{}", "é".repeat(PAGE_BYTES / 2));
        assert!(page(&text, 0).ends_with(&format!(
            "é\n[It goes on at the offset {} of {}.]",
            PAGE_BYTES - 1,
            text.len()
        )));
        assert_eq!(page(&text, boundary(&text, PAGE_BYTES)), format!("é\n[It ends at {}.]", text.len()));

        let (log, pattern) = ("ok\r\nit failed, failed\r\n".repeat(51), Regex::new("(?mR)failed$").unwrap());
        let first = matches(&log, &pattern, 0);
        assert!(
            first.starts_with("4: it failed, failed\n27: it") && first.ends_with("from the offset 1150.]"),
            "{first}"
        );
        assert_eq!(matches(&log, &pattern, 1150), "1154: it failed, failed\n");
        assert_eq!(matches(&log, &Regex::new("x*").unwrap(), log.len()), "Nothing matches.");
    }
}
