//! CSV as spreadsheets and scripts save it: with commas, semicolons or tabs, and a first row that names the columns.

use std::collections::BTreeSet;

use csv::{ReaderBuilder, StringRecord};
use serde_json::Value;

use super::{Fault, Record, plain_name};

/// Of two that fit equally well, the later wins, since a name is less likely to hold it.
const DELIMITERS: [u8; 3] = *b",;\t";

pub(crate) fn records(text: &str) -> Result<Vec<Record>, Fault> {
    let mut text = text.replace("\r\n", "\n");
    if !text.contains('\n') {
        text = text.replace('\r', "\n");
    }
    // Excel reads such a first line. Its line feed stays, and with it the numbers of the others.
    let (text, delimiter) = match text.as_bytes() {
        [b's', b'e', b'p', b'=', delimiter, b'\n', ..] => (&text["sep=;".len()..], *delimiter),
        _ => (
            &*text,
            DELIMITERS.into_iter().max_by_key(|delimiter| width(text.as_bytes(), *delimiter)).unwrap_or(b','),
        ),
    };
    // Many a file with tabs has no quoting, and so has quotes anywhere.
    let has_quoting = match unclosed_quote(text.as_bytes(), delimiter) {
        Some(line) if delimiter != b'\t' => {
            let problem = "a cell begins with a quote and does not end with one; put it in quotes, and double those inside";
            return Err((line, problem.to_owned()));
        }
        unclosed => unclosed.is_none(),
    };
    let mut rows = rows(text, reader(delimiter).quoting(has_quoting))?.into_iter();
    let Some((line, names)) = rows.next() else { return Ok(Vec::new()) };
    let mut seen = BTreeSet::new();
    if let Some(name) =
        names.iter().map(plain_name).find(|name| !name.is_empty() && !seen.insert(name.clone()))
    {
        return Err((
            line,
            format!("two columns are named `{name}`; the first row must give each its own name"),
        ));
    }
    rows.map(|(line, cells)| record(line, &names, &cells, delimiter)).collect()
}

fn reader(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

fn width(text: &[u8], delimiter: u8) -> usize {
    reader(delimiter).from_reader(text).byte_records().flatten().next().map_or(0, |names| names.len())
}

/// Each with its line, and without those that are blank.
fn rows(text: &str, reader: &ReaderBuilder) -> Result<Vec<(u64, StringRecord)>, Fault> {
    let mut rows = Vec::new();
    for cells in reader.from_reader(text.as_bytes()).into_records() {
        let cells =
            cells.map_err(|error| (error.position().map_or(1, csv::Position::line), error.to_string()))?;
        // Its position is before any empty lines.
        let line = cells.position().map_or(1, |position| {
            let rest = usize::try_from(position.byte()).ok().and_then(|start| text.get(start..));
            position.line()
                + rest.unwrap_or_default().bytes().take_while(|byte| *byte == b'\n').count() as u64
        });
        if cells.iter().any(|cell| !cell.trim().is_empty()) {
            rows.push((line, cells));
        }
    }
    Ok(rows)
}

fn record(line: u64, names: &StringRecord, cells: &StringRecord, delimiter: u8) -> Result<Record, Fault> {
    let is_blank = |row: &StringRecord, from: usize| row.iter().skip(from).all(|cell| cell.trim().is_empty());
    if !is_blank(cells, names.len()) || !is_blank(names, cells.len()) {
        let (given, wanted, delimiter) = (cells.len(), names.len(), char::from(delimiter));
        let remedy =
            format!("give one for each, and put a cell that holds {delimiter:?} or a line break in quotes");
        return Err((
            line,
            format!("the first row names {wanted} columns, and this one has {given}; {remedy}"),
        ));
    }
    let values: Value = names.iter().map(str::trim).zip(cells).collect();
    Ok(Record { line: Some(line), written: values.clone(), values })
}

/// The line of the first cell that begins with a quote and does not end with one. The reader would take the rows after it
/// for a part of that cell, or drop its quotes.
fn unclosed_quote(text: &[u8], delimiter: u8) -> Option<u64> {
    let ends_cell = |byte: &u8| [delimiter, b'\n'].contains(byte);
    let mut rest = text;
    while !rest.is_empty() {
        if let [b'"', inside @ ..] = rest {
            let is_last = |after: &&[u8]| after.iter().find(|byte| **byte != b' ').is_none_or(ends_cell);
            let Some(after) = after_closing_quote(inside).filter(is_last) else {
                return Some(text[..text.len() - rest.len()].split(|byte| *byte == b'\n').count() as u64);
            };
            rest = after;
        }
        rest = rest.iter().position(ends_cell).map_or(&[], |end| &rest[end + 1..]);
    }
    None
}

fn after_closing_quote(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        rest = match rest {
            [] => return None,
            [b'"', b'"', more @ ..] => more,
            [b'"', after @ ..] => return Some(after),
            [_, more @ ..] => more,
        };
    }
}
