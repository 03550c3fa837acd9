//! The constraints on numbers.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use super::keywords::Keywords;
use crate::schema::combine::tighter;
use crate::schema::shape::{Bound, Numeric};
use crate::schema::values::compare;

pub(crate) fn numeric(keywords: &Keywords<'_>, integer: bool) -> Result<Numeric, String> {
    let bound = |inclusive, exclusive, inside: Ordering| -> Result<Option<Bound>, String> {
        let (inclusive, exclusive) = match keywords.get(exclusive) {
            // In draft 4 and OpenAPI 3.0 it is a flag on the other keyword.
            Some(Value::Bool(true)) => (None, keywords.number(inclusive)?),
            Some(Value::Bool(false)) => (keywords.number(inclusive)?, None),
            _ => (keywords.number(inclusive)?, keywords.number(exclusive)?),
        };
        let exclusive = exclusive.map(|value| {
            // The portable form has no exclusive bounds, and an integer needs none.
            let next =
                value.as_i128().filter(|_| integer).and_then(|n| Number::from_i128(n + inside as i128));
            Bound { exclusive: next.is_none(), value: next.unwrap_or(value) }
        });
        Ok(tighter(inclusive.map(|value| Bound { value, exclusive: false }), exclusive, inside))
    };
    let (above, below) = (Ordering::Greater, Ordering::Less);
    let min = tighter(bound("minimum", "exclusiveMinimum", above)?, bound("ge", "gt", above)?, above);
    let max = tighter(bound("maximum", "exclusiveMaximum", below)?, bound("le", "lt", below)?, below);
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
    Ok(Numeric { integer, min, max, multiple_of: multiple_of.into_iter().collect(), capacity })
}
