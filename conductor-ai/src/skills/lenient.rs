//! Many published skills have a field that is text but not YAML, such as `argument-hint: [file] [format]`.

use serde::de::IgnoredAny;
use serde_json::Value;

/// The `header` with the values of such fields in quotes, and the line and the key of each. Its lines keep their numbers.
pub(super) fn quote_faulty_fields(header: &str) -> (String, Vec<(u64, &str)>) {
    let lines: Vec<&str> = header.split_inclusive('\n').collect();
    let (mut mended, mut quoted, mut line) = (String::new(), Vec::new(), 1);
    for field in lines.chunk_by(|_, next| key_of(next).is_none()) {
        let text = field.concat();
        match key_of(field[0]).filter(|_| serde_saphyr::from_str::<IgnoredAny>(&text).is_err()) {
            Some(key) => {
                let value =
                    Value::from(text[key.len() + 1..].split_whitespace().collect::<Vec<_>>().join(" "));
                mended.extend([key, ": ", &value.to_string(), &"\n".repeat(field.len())]);
                quoted.push((line, key));
            }
            None => mended.push_str(&text),
        }
        line += field.len() as u64;
    }
    (mended, quoted)
}

/// Of the field that begins in this line.
fn key_of(line: &str) -> Option<&str> {
    let (key, rest) = line.split_once(':')?;
    let is_key = !key.is_empty() && key.chars().all(|sign| sign.is_alphanumeric() || "-_".contains(sign));
    (is_key && rest.starts_with(char::is_whitespace)).then_some(key)
}
