//! A result that is too long for a model. It keeps its start and its end, and says how to read the rest.

use std::sync::Arc;

use conductor_ai::__runtime::{ToolKind, ToolSpec};
use conductor_ai::ToolDef;
use serde_json::{Value, json};

use super::{File, Source, id_of, key_of, set_aside};
use crate::Result;
use crate::json_length;
use crate::protocol::images;
use crate::protocol::limits::{MAX_WHOLE_BYTES, weight};

pub(crate) const READ_TOOL: &str = "read_long_result";

/// Of a text, from its start and its end together.
const SHOWN_BYTES: usize = 32 * 1024;
/// Of each of a command's two outputs, as JSON.
const MAX_OUTPUT_BYTES: usize = MAX_WHOLE_BYTES / 2 - 8 * 1024;
const OF_JSON: &str = " of JSON";
/// What follows the size in a notice, up to the id.
const LEFT_OUT: &str = " are left out here. `read_long_result` reads and searches them, with the id ";

/// The place in a text where its middle is left out.
pub(crate) struct Cut<'a> {
    pub id: &'a str,
    pub bytes: usize,
    /// Whether the text stands for a whole result that is no text.
    is_json: bool,
    start: &'a str,
    end: &'a str,
}

/// What a model is offered once it has been given such a result.
pub(crate) fn read_tool() -> ToolDef {
    let properties = json!({
        "id": {"type": "string", "description": "As the result gives it."},
        "pattern": {"type": "string", "description": "A regular expression. Lists the lines that match it, each with its offset."},
        "offset": {"type": "integer", "minimum": 0, "description": "The byte from which to read or to search. The default is 0."},
    });
    ToolDef::external(READ_TOOL, "Read or search the part of a long result that was left out.")
        .with_input_schema(json!({"type": "object", "properties": properties, "required": ["id"]}))
}

/// The outputs in the `result` of a command, and how much of each its model is shown.
pub(crate) fn outputs<'a>(tool: Option<&ToolSpec>, result: &'a mut Value) -> (Vec<&'a mut Value>, usize) {
    let shown = match tool.map(|tool| &tool.kind) {
        Some(ToolKind::Code(code)) => code.sandbox.shown_bytes,
        Some(ToolKind::Cli(_)) => SHOWN_BYTES,
        _ => return (Vec::new(), 0),
    };
    let entries = result.as_object_mut().into_iter().flatten();
    (
        entries
            .filter(|(key, _)| ["stdout", "stderr"].contains(&key.as_str()))
            .map(|(_, text)| text)
            .collect(),
        shown,
    )
}

/// Takes as little out of the `result` of `tool` as makes it fit a turn's record, and gives that.
pub(crate) fn shorten(result: &mut Value, tool: Option<&ToolSpec>, scope: &str) -> Vec<File> {
    let is_long =
        |value: &Value| weight(value, usize::MAX) > MAX_WHOLE_BYTES || json_length(value) > MAX_WHOLE_BYTES;
    let (outputs, shown) = outputs(tool, result);
    let cut_output = |text: &mut Value| {
        let whole = text.as_str()?;
        let is_heavy = json_length(&ends(whole, shown).unwrap_or((whole, ""))) > MAX_OUTPUT_BYTES;
        // JSON makes six bytes of a control character.
        cut(text, if is_heavy { MAX_OUTPUT_BYTES / 6 } else { shown }, "", scope)
    };
    let mut files: Vec<File> = outputs.into_iter().filter_map(cut_output).collect();
    if !is_long(result) {
        return files;
    }
    let is_uncut = files.is_empty();
    files.extend(images::urls_in(result).filter_map(|url| set_aside(url, scope)));
    if is_long(result) && is_uncut && weight(result, SHOWN_BYTES) <= MAX_WHOLE_BYTES / 2 {
        files.extend(texts_in(result).into_iter().filter_map(|text| cut(text, SHOWN_BYTES, "", scope)));
    }
    if is_long(result) {
        *result = result.to_string().into();
        files.extend(cut(result, SHOWN_BYTES, OF_JSON, scope));
    }
    files
}

fn cut(value: &mut Value, shown: usize, kind: &str, scope: &str) -> Option<File> {
    let Value::String(text) = value else { return None };
    let (start, end) = ends(text, shown)?;
    let (id, bytes) = (id_of(text), text.len() - start.len() - end.len());
    let short =
        format!("{start}\n[{bytes} bytes{kind}{LEFT_OUT}{id} from the offset {}.]\n{end}", start.len());
    Some(File { key: key_of(scope, &id), text: Some(Arc::new(std::mem::replace(text, short))) })
}

/// An error is at the end of an output, and a table's head at its start. `None` if it has no more than so many `bytes`.
pub(crate) fn ends(text: &str, bytes: usize) -> Option<(&str, &str)> {
    let is_boundary = |index: &usize| text.is_char_boundary(*index);
    text.len().checked_sub(bytes).filter(|rest| *rest > 0)?;
    let (head, tail) =
        ((0..=bytes / 2).rfind(is_boundary)?, (text.len() - bytes / 2..=text.len()).find(is_boundary)?);
    Some((&text[..head], &text[tail..]))
}

/// The same as one text, for where nothing can be stored.
pub(crate) fn without_middle(text: String, bytes: usize) -> String {
    let Some((start, end)) = ends(&text, bytes) else { return text };
    let left_out = text.len() - start.len() - end.len();
    format!("{start}\n[{left_out} bytes are left out here. Print less to see it all.]\n{end}")
}

pub(super) fn texts_in(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::String(_) => vec![value],
        Value::Array(items) => items.iter_mut().flat_map(texts_in).collect(),
        Value::Object(entries) => entries.values_mut().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

/// A text may hold what only looks like one, beside its own.
pub(crate) fn cuts_in(value: &Value) -> Vec<Cut<'_>> {
    match value {
        Value::String(text) => text.match_indices(LEFT_OUT).filter_map(|(at, _)| cut_at(text, at)).collect(),
        Value::Array(items) => items.iter().flat_map(cuts_in).collect(),
        Value::Object(entries) => entries.values().flat_map(cuts_in).collect(),
        _ => Vec::new(),
    }
}

fn cut_at(text: &str, at: usize) -> Option<Cut<'_>> {
    let (start, size) = text[..at].rsplit_once("\n[")?;
    let (bytes, kind) = size.split_once(" bytes")?;
    let (about, end) = text[at + LEFT_OUT.len()..].split_once("]\n")?;
    Some(Cut {
        id: about.split(' ').next()?,
        bytes: bytes.parse().ok()?,
        is_json: kind == OF_JSON,
        start,
        end,
    })
}

/// Puts the whole in place of a `text` that has been cut.
pub(super) async fn restore(text: &mut Value, scope: &str, source: &dyn Source) -> Result<()> {
    for cut in cuts_in(text) {
        let fits = |whole: &String| {
            whole.len().checked_sub(cut.start.len() + cut.end.len()) == Some(cut.bytes)
                && whole.starts_with(cut.start)
                && whole.ends_with(cut.end)
        };
        if let Some(whole) = source.file(&key_of(scope, cut.id)).await?.filter(fits) {
            let parsed = cut.is_json.then(|| serde_json::from_str(&whole).ok()).flatten();
            *text = parsed.unwrap_or(Value::String(whole));
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use conductor_ai::Image;
    use futures_util::future::BoxFuture;

    use super::*;
    use crate::files::make_whole;

    impl Source for Vec<File> {
        fn file<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>>> {
            let found =
                self.iter().find(|file| file.key == key).and_then(|file| file.text.as_deref().cloned());
            Box::pin(std::future::ready(Ok(found)))
        }
    }

    #[tokio::test]
    async fn any_result_fits_a_turn_and_is_made_whole_again() {
        let (log, picture) = ("é line\n".repeat(40_000), json!(Image::new(vec![7; 300_000], "image/png")));
        let imitation = format!("a\n[9 bytes{LEFT_OUT}0123456789abcdef from the offset 1.]\n{log}");
        for (whole, count) in [
            (json!("a".repeat(MAX_WHOLE_BYTES - 2)), 0),
            (json!(log), 1),
            (json!(imitation), 1),
            (json!({"code": 1, "log": log, "screen": picture}), 2),
            (json!([picture, "a".repeat(100_000)]), 1),
            (json!(vec![json!({"row": 1.0}); 40_000]), 1),
            (json!(vec![&log[..40_000]; 20]), 1),
            (json!(["\0".repeat(50_000), "\u{1}".repeat(50_000)]), 3),
        ] {
            let mut result = whole.clone();
            let files = shorten(&mut result, None, "scope");
            assert_eq!((files.len(), result.to_string().len() <= MAX_WHOLE_BYTES), (count, true));
            let mut elsewhere = result.clone();
            make_whole(&mut elsewhere, "another", &files).await.unwrap();
            assert_eq!(cuts_in(&elsewhere).len(), cuts_in(&result).len());
            make_whole(&mut result, "scope", &files).await.unwrap();
            assert!(result == whole);
        }
    }
}
