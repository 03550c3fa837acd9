//! A query or a form has a pair for each item of a list, so an empty one would vanish from the request.

use serde_json::Value;

use super::HttpSpec;
use super::layout::{BodyFormat, Style};
use crate::ToolError;

impl HttpSpec {
    /// Fails for such a list among decoded `arguments`, by which a model may mean to clear a field or to match nothing.
    pub(crate) fn check_lists(&self, arguments: &Value) -> Result<(), ToolError> {
        let layout = &self.layout;
        let is_in_query = |name: &str| {
            let is_elsewhere = self.slots().any(|slot| slot == name) || layout.headers.contains_key(name);
            self.query.contains(name) || !(self.has_body() || is_elsewhere)
        };
        let in_query = entries(arguments)
            .filter(|(name, _)| is_in_query(name))
            .find_map(|(name, value)| vanishing(name, value, layout.styles.get(name).copied()));
        let in_form = || {
            let (BodyFormat::Form(styles) | BodyFormat::Multipart(styles)) = layout.body.as_ref()? else {
                return None;
            };
            let body = self.body.as_ref()?;
            entries(&arguments[body]).find_map(|(name, value)| {
                vanishing(&format!("{body}.{name}"), value, styles.get(name).copied())
            })
        };
        in_query.or_else(in_form).map_or(Ok(()), |path| {
            Err(ToolError::terminal(format!(
                "Invalid arguments: `{path}` is an empty list, which a query or a form cannot hold; give an item, or leave it out."
            )))
        })
    }
}

/// The path of a list that gives no pair, in the `value` that is at `path`.
fn vanishing(path: &str, value: &Value, style: Option<Style>) -> Option<String> {
    let in_entries =
        |style| entries(value).find_map(|(key, entry)| vanishing(&format!("{path}.{key}"), entry, style));
    match (style, value) {
        (Some(Style::Json | Style::Joined(_)), _) => None,
        (_, Value::Array(items)) if items.iter().all(Value::is_null) => Some(path.to_owned()),
        (Some(Style::Deep), Value::Array(items)) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| vanishing(&format!("{path}[{index}]"), item, style)),
        (Some(Style::Deep), _) => in_entries(style),
        (Some(Style::Exploded), _) => in_entries(None),
        (None, _) => None,
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
