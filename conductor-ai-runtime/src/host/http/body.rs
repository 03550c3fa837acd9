//! A request's body, in each format.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use conductor_ai::__runtime::layout::{BodyFormat, Style, file};
use conductor_ai::ToolError;
use serde_json::Value;

use super::pairs::{as_text, encoded_pairs, pairs, sorted};
use crate::random_id;

const JSON: &str = "application/json";
const BYTES: &str = "application/octet-stream";

pub(super) struct Body {
    pub bytes: Vec<u8>,
    pub media_type: String,
}

/// `declared` is the media type that the tool's headers give.
pub(super) fn write(value: &Value, format: &BodyFormat, declared: Option<&str>) -> Result<Body, ToolError> {
    let fields = || {
        let refusal = || ToolError::terminal("Invalid arguments: `body` is a form, so it must be an object.");
        value.as_object().map(sorted).ok_or_else(refusal)
    };
    let bytes = match format {
        BodyFormat::Json => value.to_string().into_bytes(),
        BodyFormat::Text => as_text(value).into_bytes(),
        BodyFormat::Form(styles) => {
            let pairs =
                fields()?.flat_map(|(name, value)| encoded_pairs(name, value, styles.get(name).copied()));
            pairs.collect::<Vec<_>>().join("&").into_bytes()
        }
        BodyFormat::Multipart(styles) => return multipart(fields()?, styles),
        BodyFormat::Bytes => {
            let media_type = declared.filter(|declared| !declared.contains('*')).unwrap_or(file_type(value));
            return Ok(Body { bytes: file_bytes(value)?, media_type: media_type.to_owned() });
        }
    };
    Ok(Body { bytes, media_type: declared.unwrap_or(JSON).to_owned() })
}

/// Written here, since reqwest's own would add a table of file types to every build.
fn multipart<'a>(
    fields: impl Iterator<Item = (&'a String, &'a Value)>,
    styles: &BTreeMap<String, Style>,
) -> Result<Body, ToolError> {
    let is_file = |value: &Value| value.get(file::CONTENT).is_some();
    let has_file =
        |value: &Value| is_file(value) || value.as_array().is_some_and(|items| items.iter().any(is_file));
    let mut parts = Vec::new();
    for (name, value) in fields {
        let style = styles.get(name).copied().filter(|_| !has_file(value));
        parts.extend(pairs(name, value, style).into_iter().map(|(name, value)| (name, value, style)));
    }
    // Some servers must have read the other fields when a file begins.
    parts.sort_by_key(|(_, value, _)| is_file(value));

    let (boundary, mut bytes) = (random_id(), Vec::new());
    for (name, value, style) in parts {
        let (details, content) = if is_file(&value) {
            let file_name = quoted(value[file::NAME].as_str().unwrap_or(&name));
            (format!("; filename={file_name}\r\nContent-Type: {}", file_type(&value)), file_bytes(&value)?)
        } else if value.is_object() || value.is_array() || style == Some(Style::Json) {
            (format!("\r\nContent-Type: {JSON}"), as_text(&value).into_bytes())
        } else {
            (String::new(), as_text(&value).into_bytes())
        };
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name={}{details}\r\n\r\n",
            quoted(&name)
        );
        bytes.extend([head.as_bytes(), &content, b"\r\n"].concat());
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Ok(Body { bytes, media_type: format!("multipart/form-data; boundary={boundary}") })
}

/// As browsers do, and a backslash too, which some parsers take for an escape.
fn quoted(name: &str) -> String {
    let escapes = [("\"", "%22"), ("\r", "%0D"), ("\n", "%0A"), ("\\", "%5C")];
    format!("\"{}\"", escapes.iter().fold(name.to_owned(), |name, (from, to)| name.replace(from, to)))
}

fn file_type(file: &Value) -> &str {
    file[file::MEDIA_TYPE].as_str().filter(|name| name.chars().all(|c| c.is_ascii_graphic())).unwrap_or(BYTES)
}

fn file_bytes(file: &Value) -> Result<Vec<u8>, ToolError> {
    let content = as_text(&file[file::CONTENT]);
    if file[file::IS_BASE64] != true {
        return Ok(content.into_bytes());
    }
    STANDARD.decode(content.split_whitespace().collect::<String>()).map_err(|error| {
        ToolError::terminal(format!("Invalid arguments: `{}` is not base64: {error}", file::CONTENT))
    })
}
