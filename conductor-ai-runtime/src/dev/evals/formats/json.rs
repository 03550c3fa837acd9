//! JSON, and JSON with a value on each line.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Fault, Record, key_of_rows};

/// The line in which a row begins, and its text.
pub(crate) type Item<'a> = (u64, &'a str);

pub(crate) fn lines(text: &str) -> Vec<Item<'_>> {
    (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()).collect()
}

/// Those of a list, or of the one list in an object. Many a `.json` file has a value on each line instead.
pub(crate) fn items(text: &str) -> Result<Vec<Item<'_>>, Fault> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut rows = values.collect::<Result<Vec<_>, _>>().map_err(|error| fault(1, &error))?;
    if let [whole] = rows[..] {
        if whole.get().starts_with('[') {
            rows = parse((1, text))?;
        } else if let Some(key) = key_of_rows(&parse((1, text))?)? {
            let entries: BTreeMap<String, &RawValue> = parse((1, text))?;
            rows = parse((1, entries.get(key).map_or("[]", |list| list.get())))?;
        }
    }
    let (mut line, mut counted) = (1, 0);
    let placed = rows.into_iter().map(RawValue::get).map(|row| {
        let start = row.as_ptr().addr() - text.as_ptr().addr();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count() as u64;
        (line, row)
    });
    Ok(placed.collect())
}

pub(crate) fn parse<'a, T: Deserialize<'a>>((line, text): Item<'a>) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|error| fault(line, &error))
}

pub(crate) fn record(item: Item<'_>) -> Result<Record, Fault> {
    // The first parse bounds the depth of the second.
    let values = parse(item)?;
    let written = as_written(item.1.trim()).map_err(|error| fault(item.0, &error))?;
    Ok(Record { line: Some(item.0), values, written })
}

fn as_written(text: &str) -> serde_json::Result<Value> {
    match text.as_bytes().first() {
        Some(b'{') => serde_json::from_str::<BTreeMap<String, &RawValue>>(text)?
            .into_iter()
            .map(|(key, entry)| Ok((key, as_written(entry.get())?)))
            .collect(),
        Some(b'[') => {
            serde_json::from_str::<Vec<&RawValue>>(text)?.iter().map(|item| as_written(item.get())).collect()
        }
        Some(b'-' | b'0'..=b'9') => Ok(text.into()),
        _ => serde_json::from_str(text),
    }
}

/// The parser counts from the `first` line of what it was given.
fn fault(first: u64, error: &serde_json::Error) -> Fault {
    let problem = error.to_string().replace(&format!(" at line {} column ", error.line()), " at column ");
    (first + error.line().saturating_sub(1) as u64, problem)
}
