//! An operation, whichever format describes it.

use serde_json::{Value, json};

use crate::schema::values::sorted_entries;
use crate::spec::layout::{BodyFormat, Style, file};

/// The keywords by which a schema is made of others.
const COMBINATIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Of a text with its variables filled in. Each may name others, so a few could fill the memory.
const MAX_FILLED_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub(super) struct Operation {
    /// As the document has it.
    pub id: String,
    pub summary: String,
    pub description: String,
    pub tags: Vec<String>,
    pub is_deprecated: bool,
    /// In upper case.
    pub method: String,
    /// Empty where the document gives none that can be used.
    pub base_url: String,
    /// With `{name}` slots.
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    /// Those whose values the document gives.
    pub headers: Vec<(String, String)>,
    /// All the keys of any one entry let a request in.
    pub security: Vec<Vec<Key>>,
    /// What the tool leaves out.
    pub notes: Vec<String>,
    /// What keeps it from being a tool, whatever the user sets.
    pub obstacle: Option<String>,
}

#[derive(Clone)]
pub(super) struct Parameter {
    pub name: String,
    pub place: Place,
    pub schema: Value,
    pub is_required: bool,
    pub style: Option<Style>,
    pub default: Option<String>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

pub(super) struct Body {
    pub media_type: String,
    pub format: BodyFormat,
    pub schema: Value,
    pub is_required: bool,
}

/// Where a secret goes.
#[derive(Clone, PartialEq)]
pub(super) enum Key {
    Header(String),
    Query(String),
}

impl Operation {
    /// Those of its headers, or else of all that `Api::parameter` can set.
    pub fn names(&self, of_headers: bool) -> impl Iterator<Item = &str> {
        let parameters = self.parameters.iter().filter(move |one| (one.place >= Place::Header) == of_headers);
        let keys = self.security.iter().flatten().filter_map(|key| match key {
            Key::Query(name) => Some(name),
            Key::Header(_) => None,
        });
        let forms = self.body.iter().filter(|body| body.format.is_form());
        let fields = forms.flat_map(|body| field_names(&body.schema));
        parameters
            .map(|one| &one.name)
            .chain(keys.chain(fields).filter(move |_| !of_headers))
            .map(String::as_str)
    }
}

impl Parameter {
    pub fn new(name: &str, place: Place, schema: Value, is_required: bool) -> Self {
        Self { name: name.to_owned(), place, schema, is_required, style: None, default: None }
    }
}

impl Place {
    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

impl Key {
    pub fn authorization() -> Self {
        Self::Header("Authorization".to_owned())
    }
}

impl Body {
    /// One that is sent as the model writes it.
    pub fn text(media_type: &str, description: &str, is_required: bool) -> Self {
        let description = format!("The text of the body, as {media_type}. {description}");
        let schema = json!({"type": "string", "description": description});
        Self { media_type: media_type.to_owned(), format: BodyFormat::Text, schema, is_required }
    }

    pub fn bytes(media_type: &str, is_required: bool) -> Self {
        let schema = file_schema(false);
        Self { media_type: media_type.to_owned(), format: BodyFormat::Bytes, schema, is_required }
    }
}

/// The schema of a file. As a part of a form it `has_name`.
pub(super) fn file_schema(has_name: bool) -> Value {
    let mut schema = json!({
        "type": "object",
        "properties": {
            file::CONTENT: {"type": "string", "description": "Its text, or its bytes in base64."},
            file::IS_BASE64: {"type": "boolean"},
            file::MEDIA_TYPE: {"type": "string", "pattern": r"^[\w.+-]+/[\w.+-]+$"},
        },
        "required": [file::CONTENT],
    });
    if has_name {
        schema["properties"][file::NAME] = json!({"type": "string"});
        schema["required"] = json!([file::CONTENT, file::NAME]);
    }
    schema
}

/// Those of a form, and of the schemas that it is made of.
pub(super) fn field_names(form: &Value) -> Vec<&String> {
    let parts = COMBINATIONS.iter().flat_map(|keyword| list(&form[keyword]));
    entries(&form["properties"])
        .into_iter()
        .map(|(name, _)| name)
        .chain(parts.flat_map(field_names))
        .collect()
}

/// The schemas that `schema` is made of.
pub(super) fn parts_mut(schema: &mut Value) -> impl Iterator<Item = &mut Value> {
    let keywords = schema.as_object_mut().into_iter().flatten();
    let combinations = keywords.filter(|(keyword, _)| COMBINATIONS.contains(&keyword.as_str()));
    combinations.filter_map(|(_, parts)| parts.as_array_mut()).flatten()
}

/// `template`, with each value in place of its placeholder, unless that makes it too long.
pub(super) fn substituted(template: &str, values: impl Iterator<Item = (String, String)>) -> String {
    values.fold(template.to_owned(), |text, (placeholder, value)| {
        let added = text.matches(&placeholder).count().saturating_mul(value.len());
        if added > MAX_FILLED_BYTES.saturating_sub(text.len()) {
            text
        } else {
            text.replace(&placeholder, &value)
        }
    })
}

/// Whether a header or a parameter of this name is likely to hold a secret.
pub(super) fn names_secret(name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["auth", "authorization", "cookie", "key", "password", "secret", "session", "signature", "token"];
    ENDINGS.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending))
}

/// A media type in lower case, without its parameters.
pub(super) fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}

pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Whether `schema` has the type `name`, perhaps beside null.
pub(super) fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || list(&schema["type"]).any(|other| other == name)
}

pub(super) fn entries(value: &Value) -> Vec<(&String, &Value)> {
    sorted_entries(value.as_object())
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Also of a number or a boolean, which is what YAML makes of `version: 2`.
pub(super) fn scalar_text(value: &Value) -> String {
    match value {
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        other => text(other).to_owned(),
    }
}
