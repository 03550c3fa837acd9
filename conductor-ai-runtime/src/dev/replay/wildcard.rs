//! The mark that stands for what has been redacted.

use regex::{NoExpand, Regex};
use serde_json::Value;

pub(super) const ANY: &str = "[[any]]";

pub(super) fn redact(value: &mut Value, pattern: &Regex) {
    let redacted = |text: &str| {
        let parts = text.split(ANY).map(|part| pattern.replace_all(part, NoExpand(ANY)));
        parts.collect::<Vec<_>>().join(ANY)
    };
    match value {
        Value::String(text) => *text = redacted(text),
        Value::Number(number) if redacted(&number.to_string()) == ANY => *value = ANY.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, pattern)),
        Value::Object(entries) => {
            for (key, mut item) in std::mem::take(entries) {
                redact(&mut item, pattern);
                let mut key = redacted(&key);
                // Two marks stand for the same as one, and keep two keys apart.
                while entries.contains_key(&key) && key.contains(ANY) {
                    key = key.replacen(ANY, &ANY.repeat(2), 1);
                }
                entries.insert(key, item);
            }
        }
        _ => {}
    }
}

/// What is there `today`, with the `recorded` form of each part that fits that. So only true differences are left, and
/// what was redacted is not shown.
pub(super) fn aligned(today: Value, recorded: &Value) -> Value {
    match (today, recorded) {
        (_, mark) if mark == ANY => mark.clone(),
        (Value::String(today), Value::String(text)) if fits(text, &today) => recorded.clone(),
        // The server writes `1.0` as `1`.
        (Value::Number(today), Value::Number(number))
            if (today.is_f64() || number.is_f64()) && today.as_f64() == number.as_f64() =>
        {
            recorded.clone()
        }
        (Value::Array(today), Value::Array(_)) => {
            today.into_iter().enumerate().map(|(index, item)| aligned(item, &recorded[index])).collect()
        }
        (Value::Object(today), Value::Object(entries)) => {
            let mut redacted: Vec<_> =
                entries.iter().filter(|(key, _)| key.contains(ANY) && !today.contains_key(*key)).collect();
            let align = |(key, item): (String, Value)| {
                let fitting = || redacted.extract_if(.., |(other, _)| fits(other, &key)).next();
                match entries.get_key_value(&key).or_else(fitting) {
                    Some((key, recorded)) => (key.clone(), aligned(item, recorded)),
                    None => (key, item),
                }
            };
            today.into_iter().map(align).collect()
        }
        (today, _) => today,
    }
}

fn fits(recorded: &str, text: &str) -> bool {
    let parts: Vec<&str> = recorded.split(ANY).collect();
    let [first, middle @ .., last] = &parts[..] else { return recorded == text };
    let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between
        .and_then(|rest| middle.iter().try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_mark_stands_for_any_text_in_its_own_place_only() {
        let mut recorded = json!({"at": 1700, "by 1700": "on 1700 at 1701.", "count": 17005});
        redact(&mut recorded, &Regex::new(r"\b17\d\d\b|any").unwrap());
        assert_eq!(recorded, json!({"at": ANY, "by [[any]]": "on [[any]] at [[any]].", "count": 17005}));
        let fits = |today: Value| aligned(today, &recorded) == recorded;

        assert!(fits(json!({"at": 5, "by now": "on Monday at noon.", "count": 17005.0})));
        assert!(!fits(json!({"at": 5, "by now": "on Monday at noon", "count": 17005})));
        assert!(!fits(json!({"at": 5, "by now": "on Monday.", "count": 17005})));
        assert!(!fits(json!({"at": 5, "by now": "on Monday at noon.", "count": 17006})));
        assert!(!fits(json!({"by now": "on Monday at noon.", "count": 17005})));
    }

    #[test]
    fn redacted_keys_stay_apart() {
        let mut recorded = json!({"day 1": "a", "day 2": "b"});
        redact(&mut recorded, &Regex::new(r"\d").unwrap());
        let fits = |today: Value| aligned(today, &recorded) == recorded;

        assert!(fits(json!({"day 7": "a", "day 8": "b"})));
        assert!(!fits(json!({"day 7": "c", "day 8": "b"})));
        assert!(!fits(json!({"day 6": "a", "day 7": "b", "day 8": "b"})));
    }
}
