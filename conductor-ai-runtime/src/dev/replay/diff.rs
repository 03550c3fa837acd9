//! Shows how two values differ, in lines that each say where they are.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

const MAX_LINE_CHARS: usize = 160;
const MAX_LINES: usize = 60;
const CONTEXT_LINES: usize = 2;
/// After that, the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

/// With `-` before what only `old` has, and `+` before what only `new` has.
pub(super) fn diff(old: &Value, new: &Value) -> String {
    let [old, new] = [old, new].map(|value| {
        let (mut value, mut text) = (value.clone(), String::new());
        value.sort_all_objects();
        write(&value, "", &mut text);
        text
    });
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new);
    let mut shown = String::new();
    for (index, group) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        shown.push_str(if index == 0 { "" } else { "  ...\n" });
        for part in group.iter().map(|part| diff.iter_changes(part).collect::<Vec<_>>()) {
            for tag in [ChangeTag::Equal, ChangeTag::Delete, ChangeTag::Insert] {
                let mut lines = part.iter().filter(|line| line.tag() == tag);
                // One long side must not crowd out the other.
                shown
                    .extend(lines.by_ref().take(MAX_LINES / 4).map(|line| format!("{tag} {}", line.value())));
                shown.extend(
                    Some(lines.count()).filter(|more| *more > 0).map(|more| format!("{tag} ({more} more)\n")),
                );
            }
        }
        if shown.lines().count() > MAX_LINES {
            return shown + "  (and so on)\n";
        }
    }
    shown
}

fn write(value: &Value, path: &str, lines: &mut String) {
    let mut add = |text: &str| lines.extend([path.trim_start_matches('.'), ": ", text, "\n"]);
    match value {
        Value::String(text) if !text.is_empty() => {
            for line in text.split_inclusive('\n') {
                let characters: Vec<char> = line.chars().collect();
                characters
                    .chunks(MAX_LINE_CHARS)
                    .for_each(|part| add(&format!("{:?}", String::from_iter(part))));
            }
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().for_each(|(index, item)| write(item, &format!("{path}[{index}]"), lines))
        }
        Value::Object(entries) if !entries.is_empty() => entries
            .iter()
            .for_each(|(key, item)| write(item, &format!("{path}.{}", key.escape_debug()), lines)),
        other => add(&other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_small_change_in_a_large_value_is_shown_by_itself() {
        let file =
            |word| json!({"files": [{"text": format!("{0}{word}\n{0}", "same\n".repeat(5000))}], "n": 1});
        let [same, old, new] =
            ["same", "old", "new\\r"].map(|word| format!(" files[0].text: \"{word}\\n\"\n"));
        assert_eq!(diff(&file("old"), &file("new\r")), format!(" {same} {same}-{old}+{new} {same} {same}"));
        assert_eq!(diff(&json!({"n": 1}), &json!({"n": "1"})), "- n: 1\n+ n: \"1\"\n");

        let shown = diff(&json!("a".repeat(1_000_000)), &json!("b".repeat(1_000_000)));
        assert!(shown.len() < 10_000 && shown.contains("bbb"), "{shown}");
    }
}
