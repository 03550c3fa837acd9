//! What each model provider accepts of a tool, checked on the JSON that it would be sent.

use std::fmt;

use serde_json::{Value, json};

use super::read::is_portable_name;
use crate::model::Family;

const KEYWORDS: [&str; 13] = [
    "type",
    "description",
    "properties",
    "required",
    "items",
    "enum",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    Other,
}

/// A rule that a tool does not keep.
#[derive(Debug, PartialEq)]
pub(crate) struct Breach {
    pub path: String,
    pub rule: String,
    /// False for a limit that holds only for some of the provider's models or modes.
    pub fatal: bool,
}

impl Breach {
    pub fn about(&self, tool: &str) -> String {
        format!("tool `{tool}` at `{}`: {}", self.path, self.rule)
    }
}

impl Provider {
    pub fn of_model(model: &str) -> Self {
        match (model.split('/').next().unwrap_or_default().to_ascii_lowercase().as_str(), Family::of(model)) {
            ("openai" | "azure" | "azure_openai" | "azureopenai", _) => Self::OpenAi,
            ("anthropic", _) | (_, Family::Claude(_)) => Self::Anthropic,
            ("gemini" | "google_gemini" | "vertex_ai", _) | (_, Family::Gemini(_)) => Self::Gemini,
            _ => Self::Other,
        }
    }

    /// These models must fill in every field, and invent a value where null is not permitted.
    fn needs_null_to_decline(self) -> bool {
        self == Self::OpenAi
    }

    /// A schema in the portable form, as this provider takes it.
    pub fn adapt(self, mut schema: Value) -> Value {
        if self.needs_null_to_decline() {
            permit_null_where_optional(&mut schema);
        }
        schema
    }

    pub fn check_tool_count(self, count: usize) -> Option<Breach> {
        let (limit, fatal) = match self {
            Self::OpenAi => (128, false),
            Self::Gemini => (512, true),
            Self::Anthropic | Self::Other => return None,
        };
        let rule = format!("{self} takes at most {limit} tools, and there are {count}; split the agent");
        (count > limit).then(|| Breach { path: "#".to_owned(), rule, fatal })
    }

    pub fn check_tool(self, description: &str, schema: &Value) -> Vec<Breach> {
        let mut check = Check { provider: self, breaches: Vec::new() };
        if self == Self::OpenAi && description.chars().count() > 1024 {
            check.breach("#", false, "has refused descriptions over 1024 characters; shorten it");
        }
        if schema["type"] != "object" || !schema["properties"].is_object() {
            check.breach("#", true, "needs an object with `properties` at the root");
        }
        check.node(schema, "#", 1);
        check.breaches
    }
}

fn permit_null_where_optional(schema: &mut Value) {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        permit_null_where_optional(property);
        if required.iter().any(|needed| needed == name) {
            continue;
        }
        if let Some(type_name) = property.get_mut("type") {
            *type_name = json!([type_name, "null"]);
        }
        if let Some(Value::Array(values)) = property.get_mut("enum") {
            values.push(Value::Null);
        }
    }
    schema.get_mut("items").into_iter().for_each(permit_null_where_optional);
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OpenAi => "OpenAI",
            Self::Anthropic => "Anthropic",
            Self::Gemini => "Gemini",
            Self::Other => "the provider",
        })
    }
}

struct Check {
    provider: Provider,
    breaches: Vec<Breach>,
}

impl Check {
    fn breach(&mut self, path: &str, fatal: bool, rule: &str) {
        self.breaches.push(Breach {
            path: path.to_owned(),
            rule: format!("{} {rule}", self.provider),
            fatal,
        });
    }

    fn node(&mut self, schema: &Value, path: &str, level: usize) {
        let declinable = self.provider.needs_null_to_decline();
        let type_name = match &schema["type"] {
            Value::Array(names) if declinable && names.len() == 2 && names[1] == "null" => names[0].as_str(),
            name => name.as_str(),
        };
        if type_name.is_none() {
            self.breach(path, true, "needs exactly one `type` on every node");
        }
        for keyword in schema.as_object().into_iter().flat_map(|map| map.keys()) {
            if !KEYWORDS.contains(&keyword.as_str()) {
                self.breach(path, true, &format!("is not known to accept `{keyword}`"));
            }
        }
        let values = schema["enum"].as_array().map_or(&[][..], Vec::as_slice);
        if !values.iter().all(|value| value.is_string() || (declinable && value.is_null())) {
            self.breach(path, true, "is not known to accept an `enum` of anything but strings");
        }
        match self.provider {
            Provider::OpenAi if values.len() > 1000 => {
                self.breach(path, false, "takes at most 1000 enum values in strict mode; use a string");
            }
            Provider::OpenAi if level == 11 => {
                self.breach(path, false, "takes at most 10 levels in strict mode; flatten it")
            }
            Provider::Gemini if level == 33 => self.breach(path, true, "takes at most 32 levels; flatten it"),
            _ => {}
        }
        match schema.get("items") {
            Some(items) => self.node(items, &format!("{path}/items"), level + 1),
            None if type_name == Some("array") => self.breach(path, true, "needs `items` on every array"),
            None => {}
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}/properties/{name}");
            if !is_portable_name(name) {
                self.breach(&path, true, "needs a property name of at most 64 letters, digits and `_`");
            }
            self.node(property, &path, level + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(provider: Provider, property: &Value) -> Vec<String> {
        let schema = json!({"type": "object", "properties": {"p": property}});
        provider
            .check_tool("", &schema)
            .into_iter()
            .map(|breach| format!("{}: {}", breach.path, breach.rule))
            .collect()
    }

    #[test]
    fn what_schemars_emits_by_default_is_refused() {
        for (property, rule) in [
            (json!(true), "#/properties/p: Gemini needs exactly one `type` on every node"),
            (
                json!({"type": ["string", "null"]}),
                "#/properties/p: Gemini needs exactly one `type` on every node",
            ),
            (
                json!({"type": "integer", "format": "uint32"}),
                "#/properties/p: Gemini is not known to accept `format`",
            ),
            (json!({"type": "array"}), "#/properties/p: Gemini needs `items` on every array"),
            (
                json!({"type": "integer", "enum": [1]}),
                "#/properties/p: Gemini is not known to accept an `enum` of anything but strings",
            ),
            (
                json!({"type": "object", "properties": {"a-b": {"type": "string"}}}),
                "#/properties/p/properties/a-b: Gemini needs a property name of at most 64 letters, digits and `_`",
            ),
        ] {
            assert_eq!(rules(Provider::Gemini, &property), [rule]);
        }
    }

    #[test]
    fn only_openai_may_be_offered_null() {
        let property = json!({"type": ["string", "null"], "enum": ["a", null]});
        assert_eq!(rules(Provider::OpenAi, &property), [""; 0]);
        assert_eq!(rules(Provider::Anthropic, &property).len(), 2);
    }
}
