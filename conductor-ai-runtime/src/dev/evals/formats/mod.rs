//! The kinds of file that hold cases.

pub(super) mod delimited;
pub(super) mod json;
pub(super) mod yaml;

use std::path::Path;

use serde_json::Value;

use crate::{Error, Result};

/// A line of a file, and what is wrong there.
pub(super) type Fault = (u64, String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Yaml,
    Json,
    JsonLines,
    Delimited,
}

/// One row, whatever its fields are.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub line: Option<u64>,
    pub values: Value,
    /// The same, with each number as the text that the file has.
    pub written: Value,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("yaml" | "yml") => Ok(Self::Yaml),
            Some("json") => Ok(Self::Json),
            Some("jsonl" | "ndjson") => Ok(Self::JsonLines),
            Some("csv" | "tsv") => Ok(Self::Delimited),
            _ => Err(Error::invalid(format!(
                "`{}` must end in `.yaml`, `.json`, `.jsonl`, `.csv` or `.tsv`",
                path.display()
            ))),
        }
    }
}

pub(super) fn located(path: &Path, (line, problem): Fault) -> Error {
    Error::invalid(format!("{}:{line}: {problem}", path.display()))
}

/// A column's name, without what differs between the ways that people write one.
pub(super) fn plain_name(name: &str) -> String {
    name.trim().trim_matches('"').to_lowercase().replace([' ', '-'], "_")
}

/// Of a file that is one object: the key under which it has its rows.
fn key_of_rows(whole: &Value) -> Result<Option<&str>, Fault> {
    let holds_rows = |value: &Value| value.get(0).is_some_and(Value::is_object);
    let entries = whole.as_object().into_iter().flatten();
    let keys: Vec<&str> = entries.filter(|(_, value)| holds_rows(value)).map(|(key, _)| &**key).collect();
    match keys[..] {
        [] | [_] => Ok(keys.first().copied()),
        _ => Err((1, format!("it has several lists, `{}`; keep only that of the cases", keys.join("`, `")))),
    }
}
