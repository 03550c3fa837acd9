//! Puts each credential's name in place of its value, in whatever leaves a tool, and in a provider's error.

mod forms;
mod spelling;
#[cfg(test)]
mod tests;

use conductor_ai::__runtime::{IMAGE_KEY, IMAGE_TYPES, split_data_url};
use conductor_ai::ToolResult;
use serde_json::{Map, Value};

use self::spelling::Matcher;

/// Shorter values turn up in ordinary text, where masking them would garble it.
pub(crate) const MIN_MASKED_LENGTH: usize = 4;

/// What it has masked once, it leaves as it is.
pub(crate) struct Mask(Vec<Hidden>);

struct Hidden {
    /// The credential's name, in brackets.
    mark: String,
    forms: Vec<String>,
    /// What it becomes when it is parsed, if it is a number or a document.
    parsed: Option<Value>,
}

impl Mask {
    /// Of these names and values.
    pub fn new<'a>(secrets: impl Iterator<Item = (&'a String, &'a str)>) -> Self {
        let hidden = |(name, value): (&String, &str)| Hidden {
            mark: format!("[{name}]"),
            forms: forms::of(value),
            parsed: forms::parsed(value),
        };
        let trimmed = secrets.map(|(name, value)| (name, value.trim()));
        Self(trimmed.filter(|(_, value)| value.len() >= MIN_MASKED_LENGTH).map(hidden).collect())
    }

    pub fn text(&self, text: &str) -> String {
        self.output(text, false)
    }

    /// If it `is_cut` short, the start of a secret at its end is masked too.
    pub fn output(&self, text: &str, is_cut: bool) -> String {
        let mut may_begin = [false; 256];
        for hidden in &self.0 {
            let firsts = hidden.forms.iter().chain([&hidden.mark]).filter_map(|form| form.bytes().next());
            firsts.chain(spelling::ESCAPES).for_each(|byte| may_begin[usize::from(byte)] = true);
        }
        let (mut masked, mut done, mut matcher) = (String::new(), 0, Matcher::new(is_cut));
        // It looks inside what it has masked too, since two secrets may overlap.
        for (start, _) in text.bytes().enumerate().filter(|(_, byte)| may_begin[usize::from(*byte)]) {
            let found = self.longest(&text[start..], &mut matcher);
            if let Some((length, mark)) = found.filter(|(length, _)| start + length > done) {
                masked.extend([&text[done.min(start)..start], mark]);
                done = start + length;
            }
        }
        masked + &text[done..]
    }

    /// In its strings, keys and numbers, at any depth. Images stay as they are.
    pub fn value(&self, value: Value) -> Value {
        if let Some(hidden) = self.0.iter().find(|hidden| hidden.is(&value)) {
            return hidden.mark.clone().into();
        }
        match value {
            _ if self.0.is_empty() => value,
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(entries) => {
                let (image, mut masked) = (image_key(&entries), Map::new());
                for (key, item) in entries {
                    if Some(&*key) == image {
                        masked.insert(key, item);
                    } else {
                        insert_apart(&mut masked, &self.text(&key), self.value(item));
                    }
                }
                masked.into()
            }
            other => other,
        }
    }

    pub fn result(&self, result: ToolResult) -> ToolResult {
        match result {
            ToolResult::Value(value) => ToolResult::Value(self.value(value)),
            ToolResult::Error(message) => ToolResult::Error(self.text(&message)),
        }
    }

    /// The length and the mark of the secret with which `text` begins. A mark stands for itself.
    fn longest(&self, text: &str, matcher: &mut Matcher) -> Option<(usize, &str)> {
        let found = self.0.iter().filter_map(|hidden| {
            let own = text.starts_with(&hidden.mark).then_some(hidden.mark.len());
            let length =
                hidden.forms.iter().filter_map(|form| matcher.length(form, text)).chain(own).max()?;
            Some((length, &*hidden.mark))
        });
        found.max_by_key(|(length, _)| *length)
    }
}

impl Hidden {
    /// A number counts only as a whole, or a PIN would garble every id that has its digits.
    fn is(&self, value: &Value) -> bool {
        self.parsed
            .as_ref()
            .is_some_and(|parsed| parsed == value || (value.is_f64() && parsed.as_f64() == value.as_f64()))
    }
}

/// The key of the data, if this is an image of ours or of MCP.
fn image_key(entries: &Map<String, Value>) -> Option<&'static str> {
    let text = |key| entries.get(key).and_then(Value::as_str);
    let (key, (media_type, _)) = match text(IMAGE_KEY) {
        Some(url) => (IMAGE_KEY, split_data_url(url)?),
        None => ("data", text("mimeType").zip(text("data"))?),
    };
    IMAGE_TYPES.contains(&media_type).then_some(key)
}

/// Two keys can be changed into one, and neither entry may be lost.
pub(crate) fn insert_apart(entries: &mut Map<String, Value>, key: &str, value: Value) {
    let numbered = (2..=entries.len() + 1).map(|count| format!("{key} ({count})"));
    let free = [key.to_owned()].into_iter().chain(numbered).find(|key| !entries.contains_key(key));
    entries.insert(free.unwrap_or_default(), value);
}
