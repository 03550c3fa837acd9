//! One row of a file whose columns have names of their own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::formats::{Format, Record, plain_name};
use crate::{Error, Result};

const MAX_COLUMNS_SHOWN: usize = 30;

/// A row of a CSV file, or an object of a JSON or YAML file, of which [`Case::load_with`](super::Case::load_with) makes a case.
///
/// A column is found in any letter case, and with spaces or hyphens for underscores. In JSON and YAML, dots lead into a
/// field, as in `answers.0.text`.
#[derive(Clone, Debug)]
pub struct Row {
    file: Arc<File>,
    number: usize,
    record: Record,
}

#[derive(Debug)]
struct File {
    path: PathBuf,
    format: Format,
    /// Those that any row has.
    columns: BTreeSet<String>,
}

impl Row {
    pub(super) fn all(path: &Path, format: Format, records: Vec<Record>) -> impl Iterator<Item = Self> {
        let names = records.iter().filter_map(|record| record.values.as_object()).flat_map(|row| row.keys());
        let file = Arc::new(File { path: path.to_owned(), format, columns: names.cloned().collect() });
        (1..).zip(records).map(move |(number, record)| Self { file: Arc::clone(&file), number, record })
    }

    /// Its place among the rows, from 1. It can name a case that has no id.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The text in `column`. A number is given as it is written.
    pub fn text(&self, column: &str) -> Result<String> {
        match find(&self.record.written, column).ok_or_else(|| self.lacks(column))? {
            Value::String(text) => Ok(text.clone()),
            Value::Null => Err(self.error(&format!("`{column}` is null; read it with `value`, as an `Option`"))),
            Value::Array(_) | Value::Object(_) => Err(self.error(&format!(
                "`{column}` is a list or an object; name a part of it, as in `{column}.0`, or read it with `value`"
            ))),
            other => Ok(other.to_string()),
        }
    }

    /// The value in `column`. A cell of a CSV file may hold JSON, such as a list.
    ///
    /// An `Option` is `None` if the cell is empty, or if only other rows have the column.
    pub fn value<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        let (Some(value), Some(written)) =
            (find(&self.record.values, column), find(&self.record.written, column))
        else {
            let names = [column, column.split('.').next().unwrap_or(column)].map(plain_name);
            let is_known = self.file.columns.iter().any(|known| names.contains(&plain_name(known)));
            return T::deserialize(&Value::Null).ok().filter(|_| is_known).ok_or_else(|| self.lacks(column));
        };
        let cell = value.as_str().filter(|_| self.file.format == Format::Delimited);
        let meant = cell.and_then(meaning);
        T::deserialize(meant.as_ref().unwrap_or(value))
            .or_else(|error| T::deserialize(written).map_err(|_| error))
            .map_err(|error| {
                self.error(&format!("`{column}` is not a `{}`: {error}", std::any::type_name::<T>()))
            })
    }

    pub(super) fn error(&self, problem: &str) -> Error {
        let place =
            self.record.line.map_or_else(|| format!(", row {}", self.number), |line| format!(":{line}"));
        Error::invalid(format!("{}{place}: {problem}", self.file.path.display()))
    }

    fn lacks(&self, column: &str) -> Error {
        let names = self.record.values.as_object().into_iter().flatten().take(MAX_COLUMNS_SHOWN);
        let names: Vec<&str> = names.map(|(name, _)| name.as_str()).collect();
        self.error(&format!("there is no `{column}`; the columns are {names:?}"))
    }
}

/// What a cell stands for, if not for its text.
fn meaning(cell: &str) -> Option<Value> {
    match cell.trim() {
        "" => Some(Value::Null),
        // As spreadsheets and Python write them.
        "TRUE" | "True" => Some(true.into()),
        "FALSE" | "False" => Some(false.into()),
        cell => serde_json::from_str(cell).ok().filter(|value: &Value| {
            let has_lost_digits = value.is_f64() && !cell.contains(['.', 'e', 'E']);
            !value.is_string() && !has_lost_digits
        }),
    }
}

fn find<'a>(row: &'a Value, column: &str) -> Option<&'a Value> {
    part(row, column).or_else(|| column.split('.').try_fold(row, part))
}

fn part<'a>(whole: &'a Value, name: &str) -> Option<&'a Value> {
    match whole {
        Value::Array(items) => items.get(name.parse::<usize>().ok()?),
        Value::Object(entries) => entries.get(name).or_else(|| {
            let wanted = plain_name(name);
            entries.iter().find(|(key, _)| plain_name(key) == wanted).map(|(_, value)| value)
        }),
        _ => None,
    }
}
