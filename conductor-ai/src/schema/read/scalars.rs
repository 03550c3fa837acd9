//! The constraints on numbers and strings.

use std::cmp::Ordering;

use regex::Regex;
use serde_json::Number;

use super::keywords::Keywords;
use crate::schema::combine::tighter;
use crate::schema::shape::{Bound, Numeric, Pattern, Text, compare};

pub(super) fn numeric(keywords: &Keywords<'_>, integer: bool) -> Result<Numeric, String> {
    let bound = |inclusive, exclusive, inside: Ordering| -> Result<Option<Bound>, String> {
        let inclusive = keywords.number(inclusive)?.map(|value| Bound { value, exclusive: false });
        let exclusive = keywords.number(exclusive)?.map(|value| {
            // The portable form has no exclusive bounds, and an integer needs none.
            let next =
                value.as_i128().filter(|_| integer).and_then(|n| Number::from_i128(n + inside as i128));
            Bound { exclusive: next.is_none(), value: next.unwrap_or(value) }
        });
        Ok(tighter(inclusive, exclusive, inside))
    };
    let min = bound("minimum", "exclusiveMinimum", Ordering::Greater)?;
    let max = bound("maximum", "exclusiveMaximum", Ordering::Less)?;
    if min.as_ref().zip(max.as_ref()).is_some_and(|(min, max)| compare(&min.value, &max.value).is_gt()) {
        return Err(keywords.error("the minimum is above the maximum; swap them"));
    }
    let multiple_of = keywords.number("multipleOf")?;
    if multiple_of.as_ref().is_some_and(|step| compare(step, &0.into()).is_le()) {
        return Err(keywords.error("`multipleOf` must be above 0"));
    }
    let capacity = match keywords.text("format")? {
        Some("int32") => Some((i32::MIN.into(), i32::MAX.into())),
        Some("uint32") => Some((0.into(), u32::MAX.into())),
        Some("int64" | "int") => Some((i64::MIN.into(), i64::MAX.into())),
        Some("float") => Number::from_f64(f32::MIN.into()).zip(Number::from_f64(f32::MAX.into())),
        _ => None,
    };
    Ok(Numeric { integer, min, max, multiple_of, capacity })
}

pub(super) fn text(keywords: &Keywords<'_>) -> Result<Text, String> {
    let compile = |source: &str| match Regex::new(&ascii_classes(source)) {
        Ok(regex) => Ok(Pattern { source: source.to_owned(), regex }),
        Err(error) => Err(keywords.error(&format!("the pattern cannot be enforced; rewrite it: {error}"))),
    };
    Ok(Text {
        length: keywords.length("minLength", "maxLength")?,
        pattern: keywords.text("pattern")?.map(compile).transpose()?,
        format: keywords.text("format")?.map(str::to_owned),
    })
}

/// In JSON Schema `\d` and `\w` are ASCII; to `regex` they are all of Unicode's digits and letters.
fn ascii_classes(pattern: &str) -> String {
    let mut translated = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('d') => translated.push_str("[[:digit:]]"),
            Some('D') => translated.push_str("[[:^digit:]]"),
            Some('w') => translated.push_str("[[:word:]]"),
            Some('W') => translated.push_str("[[:^word:]]"),
            escaped => translated.extend([character].into_iter().chain(escaped)),
        }
    }
    translated
}
