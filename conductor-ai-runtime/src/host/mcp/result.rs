//! Reduces a call's result to what a model can take, with each thing in it once.
//!
//! Servers repeat their content as structured content, for the sake of older clients. What is left is
//! still an MCP result, of texts and images, which a workflow of any format reads.

use conductor_ai::__runtime::IMAGE_TYPES;
use conductor_ai::ToolError;
use serde_json::{Value, json};

use crate::json_length;
use crate::mask::Mask;
use crate::protocol::limits::MAX_RESULT_BYTES;

/// Servers wrap what they repeat in an object, and perhaps a list.
const WRAPPING_DEPTH: usize = 2;
/// Shorter data may be in the structured content by chance.
const MIN_REPEATED_DATA: usize = 64;

pub(super) fn reduced(mut result: Value) -> Result<Value, ToolError> {
    let mut items: Vec<Value> = serde_json::from_value(result["content"].take()).unwrap_or_default();
    let mut structured = result["structuredContent"].take();
    if only_wraps(&structured, &items) {
        structured = Value::Null;
    }
    for data in items.iter().filter_map(data_of).filter(|data| data.len() >= MIN_REPEATED_DATA) {
        leave_out(&mut structured, data);
    }
    items.retain(|item| !item["text"].as_str().is_some_and(|text| says(&structured, text)));

    if result["isError"] == true {
        let details = (!structured.is_null()).then(|| structured.to_string());
        // As an error of ours, it has its secrets masked.
        return Err(ToolError::terminal(
            items.iter().map(in_words).chain(details).collect::<Vec<_>>().join("\n"),
        ));
    }
    let size = |item: &Value| json_length(item) + 1;
    let mut room = MAX_RESULT_BYTES
        .saturating_sub(size(&assembled(items.iter().map(|item| text_item(&too_large(item))), &structured)));
    let content = items.iter().map(|item| match room.checked_sub(size(item)) {
        _ if !is_image(item) => text_item(&in_words(item)),
        Some(left) => {
            room = left;
            json!({"type": "image", "mimeType": item["mimeType"], "data": item["data"]})
        }
        None => text_item(&too_large(item)),
    });
    Ok(assembled(content, &structured))
}

/// Of a listing or a reduced result. What a workflow needs to read it, or to call a tool, stays as it is.
pub(in crate::host) fn masked(mut given: Value, mask: &Mask) -> Value {
    let mask_in = |value: &mut Value, key| {
        if let Some(part) = value.get_mut(key) {
            *part = mask.value(part.take());
        }
    };
    for tool in given.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        tool.iter_mut()
            .filter(|(key, _)| *key != "name")
            .for_each(|(_, part)| *part = mask.value(part.take()));
    }
    let content = given.get_mut("content").and_then(Value::as_array_mut);
    content.into_iter().flatten().for_each(|item| mask_in(item, "text"));
    mask_in(&mut given, "structuredContent");
    given
}

fn assembled(content: impl Iterator<Item = Value>, structured: &Value) -> Value {
    json!({"content": content.collect::<Value>(), "structuredContent": structured})
}

fn text_item(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn is_image(item: &Value) -> bool {
    item["type"] == "image" && item["mimeType"].as_str().is_some_and(|kind| IMAGE_TYPES.contains(&kind))
}

fn data_of(item: &Value) -> Option<&str> {
    item["data"].as_str().or(item["resource"]["blob"].as_str())
}

/// What stands for an item if there is no room for images.
fn too_large(item: &Value) -> String {
    if is_image(item) { "[image content, which is too large to be shown]".to_owned() } else { in_words(item) }
}

fn in_words(item: &Value) -> String {
    let kind = item["type"].as_str().unwrap_or("unknown");
    let resource = item.get("resource").unwrap_or(item);
    let Some(uri) = resource["uri"].as_str() else {
        return item["text"]
            .as_str()
            .map_or_else(|| format!("[{kind} content, which cannot be shown]"), str::to_owned);
    };
    let about = ["name", "mimeType", "description"].into_iter().filter_map(|key| resource[key].as_str());
    let about = std::iter::once(uri).chain(about).collect::<Vec<_>>().join(", ");
    match resource["text"].as_str() {
        Some(text) => format!("[{kind}: {about}]\n{text}"),
        None if data_of(item).is_some() => format!("[{kind}, which cannot be shown: {about}]"),
        None => format!("[{kind}: {about}]"),
    }
}

/// Whether `structured` is the content again, under one key.
fn only_wraps(structured: &Value, items: &[Value]) -> bool {
    let entries = structured.as_object().filter(|entries| entries.len() == 1 && !items.is_empty());
    entries.and_then(|entries| entries.values().next()?.as_array()).is_some_and(|wrapped| wrapped == items)
}

fn leave_out(value: &mut Value, data: &str) {
    match value {
        Value::String(text) if text.contains(data) => *text = text.replace(data, "[data left out]"),
        Value::Array(items) => items.iter_mut().for_each(|item| leave_out(item, data)),
        Value::Object(entries) => entries.values_mut().for_each(|item| leave_out(item, data)),
        _ => {}
    }
}

/// Whether `structured` holds `text`, as it is or as the JSON that it spells.
fn says(structured: &Value, text: &str) -> bool {
    let spelt = serde_json::from_str::<Value>(text).ok();
    let is_it = |part: &Value| part == text || Some(part) == spelt.as_ref();
    !structured.is_null() && has_part(structured, WRAPPING_DEPTH, &is_it)
}

fn has_part(value: &Value, depth: usize, is_it: &impl Fn(&Value) -> bool) -> bool {
    let items = value.as_array().into_iter().flatten();
    let mut parts = items.chain(value.as_object().into_iter().flat_map(|entries| entries.values()));
    is_it(value) || (depth > 0 && parts.any(|part| has_part(part, depth - 1, is_it)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::limits::check_result;

    fn reduce(content: &[Value], structured: &Value) -> Value {
        reduced(assembled(content.iter().cloned(), structured)).unwrap()
    }

    fn image(bytes: usize) -> Value {
        json!({"type": "image", "mimeType": "image/png", "data": "A".repeat(bytes)})
    }

    #[test]
    fn a_text_is_kept_unless_the_structured_content_has_it() {
        for (text, structured, is_kept) in [
            ("Saved.", json!({"file": "a.txt"}), true),
            ("{\n  \"b\": 2, \"a\": 1\n}", json!({"a": 1, "b": 2}), false),
            ("plain", json!({"content": "plain"}), false),
            ("{\"a\": 1}", json!({"result": [{"a": 1}]}), false),
            ("null", Value::Null, true),
        ] {
            let content = is_kept.then(|| text_item(text));
            assert_eq!(reduce(&[text_item(text)], &structured), assembled(content.into_iter(), &structured));
        }
    }

    #[test]
    fn data_is_left_out_of_the_structured_content() {
        let reduced = reduce(&[image(100)], &json!({"width": 3, "png": "A".repeat(100)}));
        assert_eq!(reduced["structuredContent"], json!({"width": 3, "png": "[data left out]"}));
        assert_eq!(reduced["content"], json!([image(100)]));
    }

    #[test]
    fn images_give_way_to_the_limit_of_a_result() {
        let reduced = reduce(&[image(20_000_000), image(20_000_000), text_item("Two.")], &Value::Null);
        assert_eq!(check_result(&reduced), Ok(()));
        assert_eq!(
            reduced["content"],
            json!([image(20_000_000), text_item(&too_large(&image(0))), text_item("Two.")])
        );
    }

    #[test]
    fn masking_leaves_what_a_workflow_reads() {
        let name = "KEY".to_owned();
        let mask = Mask::new([(&name, "text")].into_iter());
        let result = |word: &str| reduce(&[text_item(&format!("a {word}")), image(4)], &json!({word: 1}));
        assert_eq!(masked(result("text"), &mask), result("[KEY]"));
        let listing = |word| json!([{"name": "text", "description": word}]);
        assert_eq!(masked(listing("text"), &mask), listing("[KEY]"));
    }

    #[test]
    fn an_error_has_its_structured_content_too() {
        let result =
            json!({"content": [text_item("No.")], "structuredContent": {"code": 7}, "isError": true});
        assert_eq!(reduced(result).unwrap_err().to_string(), "No.\n{\"code\":7}");
    }
}
