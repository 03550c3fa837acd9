//! YAML, in which a postcode or a phone number stays as it is written.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::{Fault, Record, key_of_rows};

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    parse_quoting(text, is_code)
}

pub(crate) fn records(text: &str) -> Result<Vec<Record>, Fault> {
    let (values, written): (Value, Value) = (parse(text)?, parse_quoting(text, may_be_number)?);
    let key = key_of_rows(&values)?.map(str::to_owned);
    let rows = |mut whole: Value| match key
        .as_ref()
        .and_then(|key| whole.get_mut(key))
        .map(Value::take)
        .unwrap_or(whole)
    {
        Value::Array(rows) => rows,
        Value::Null => Vec::new(),
        row => vec![row],
    };
    let record = |(values, written)| Record { line: None, values, written };
    Ok(rows(values).into_iter().zip(rows(written)).map(record).collect())
}

/// Whether it is digits of which a number would lose some: `01234`, `+4930123`, or more than 64 bits hold.
fn is_code(scalar: &str) -> bool {
    let digits = scalar.strip_prefix(['+', '-']).unwrap_or(scalar);
    let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_padded = matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]) && may_be_number(scalar);
    let fits = scalar.parse::<i64>().is_ok() || scalar.parse::<u64>().is_ok();
    is_padded || (is_whole && (scalar.starts_with('+') || !fits))
}

fn may_be_number(scalar: &str) -> bool {
    scalar.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first))
        && scalar.chars().all(|sign| sign.is_ascii_alphanumeric() || "+-._".contains(sign))
}

/// Each scalar that `is_text` gets quotes first, which moves no line.
fn parse_quoting<T: DeserializeOwned>(text: &str, is_text: fn(&str) -> bool) -> Result<T, Fault> {
    let (mut quoted, mut copied) = (String::new(), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if let Event::Scalar(scalar, ScalarStyle::Plain, _, None) = event
            && is_text(&scalar)
            && let Some(place) = span.byte_range().filter(|place| text.get(place.clone()) == Some(&scalar))
            && let Some(before) = text.get(copied..place.start)
        {
            quoted.extend([before, "'", &scalar, "'"]);
            copied = place.end;
        }
    }
    quoted.push_str(&text[copied..]);
    let budget = serde_saphyr::budget! { max_events: 10_000_000, max_nodes: 10_000_000, enforce_alias_anchor_ratio: false };
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    serde_saphyr::from_str_with_options(&quoted, options)
        .map_err(|error| (error.location().map_or(1, |location| location.line()), error.to_string()))
}
