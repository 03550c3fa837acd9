//! Typed access to the keywords of one schema object, with errors that say where.

use serde_json::{Map, Number, Value};

use crate::schema::shape::{Length, Origin};
use crate::schema::values::sorted_entries;

/// The keywords of each type. They also tell the type of a schema that names none.
const BY_TYPE: [(&str, &[&str]); 4] = [
    (
        "object",
        &[
            "properties",
            "required",
            "additionalProperties",
            "unevaluatedProperties",
            "patternProperties",
            "propertyNames",
            "minProperties",
            "maxProperties",
        ],
    ),
    ("array", &["items", "prefixItems", "additionalItems", "minItems", "maxItems", "uniqueItems"]),
    ("string", &["minLength", "maxLength", "pattern"]),
    // pydantic writes the short names for a bound on a union or after a validator.
    (
        "number",
        &["ge", "gt", "le", "lt", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
    ),
];

const GENERAL: &[&str] = &[
    "type",
    "enum",
    "const",
    "nullable",
    "format",
    "description",
    "default",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "discriminator",
    "$defs",
    "definitions",
    "$schema",
    "$id",
    "id",
    "$comment",
    "title",
    "example",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "contentEncoding",
    "contentMediaType",
    "contentSchema",
];

pub(crate) struct Keywords<'a> {
    map: &'a Map<String, Value>,
    pub at: &'a str,
}

impl<'a> Keywords<'a> {
    pub fn new(schema: &'a Value, at: &'a str, origin: Origin) -> Result<Self, String> {
        let map = schema.as_object().ok_or_else(|| {
            format!(r#"at `{at}`: expected a schema such as `{{"type": "string"}}`, got `{schema}`"#)
        })?;
        let keywords = Self { map, at };
        if origin == Origin::HandWritten {
            keywords.refuse_unknown()?;
        }
        Ok(keywords)
    }

    fn refuse_unknown(&self) -> Result<(), String> {
        let known = || BY_TYPE.iter().flat_map(|(_, keywords)| *keywords).chain(GENERAL);
        let Some(unknown) = self.map.keys().find(|key| !key.starts_with("x-") && known().all(|k| k != key))
        else {
            return Ok(());
        };
        let remedy = match known().find(|keyword| strsim::jaro_winkler(keyword, unknown) > 0.93) {
            Some(keyword) => format!("did you mean `{keyword}`?"),
            None => "say it in the description and check it in the tool".to_owned(),
        };
        Err(self.error(&format!("`{unknown}` is not a keyword that can be offered and enforced; {remedy}")))
    }

    pub fn error(&self, problem: &str) -> String {
        format!("at `{}`: {problem}", self.at)
    }

    pub fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.map.get(keyword)
    }

    fn typed<T>(
        &self,
        keyword: &str,
        what: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let wrong = |value| self.error(&format!("`{keyword}` must be {what}, not `{value}`"));
        self.get(keyword).map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
    }

    pub fn text(&self, keyword: &str) -> Result<Option<&'a str>, String> {
        self.typed(keyword, "a string", Value::as_str)
    }

    pub fn number(&self, keyword: &str) -> Result<Option<Number>, String> {
        self.typed(keyword, "a number", |value| value.as_number().cloned())
    }

    pub fn flag(&self, keyword: &str) -> Result<bool, String> {
        Ok(self.typed(keyword, "true or false", Value::as_bool)?.unwrap_or_default())
    }

    pub fn list(&self, keyword: &str) -> Result<&'a [Value], String> {
        let read = |value: &'a Value| value.as_array().filter(|list| !list.is_empty()).map(Vec::as_slice);
        Ok(self.typed(keyword, "a list with at least one entry", read)?.unwrap_or_default())
    }

    /// A list that may be empty.
    pub fn members(&self, keyword: &str) -> Result<&'a [Value], String> {
        Ok(self.typed(keyword, "a list", Value::as_array)?.map_or(&[], Vec::as_slice))
    }

    pub fn names(&self, keyword: &str) -> Result<Vec<&'a str>, String> {
        let read = |value: &'a Value| value.as_array()?.iter().map(Value::as_str).collect();
        Ok(self.typed(keyword, "a list of strings", read)?.unwrap_or_default())
    }

    pub fn entries(&self, keyword: &str) -> Result<Vec<(&'a String, &'a Value)>, String> {
        self.typed(keyword, "an object", Value::as_object).map(sorted_entries)
    }

    pub fn length(&self, min: &str, max: &str) -> Result<Length, String> {
        let count = |keyword| self.typed(keyword, "a whole number, 0 or more", Value::as_u64);
        match (count(min)?, count(max)?) {
            (Some(low), Some(high)) if low > high => {
                Err(self.error(&format!("`{min}` is above `{max}`; swap them")))
            }
            (min, max) => Ok(Length { min, max }),
        }
    }

    pub fn types(&self) -> Result<Vec<&'a str>, String> {
        match self.get("type") {
            Some(Value::String(name)) => Ok(vec![name]),
            Some(_) => self.names("type"),
            None => {
                let implied =
                    BY_TYPE.iter().filter(|(_, keywords)| keywords.iter().any(|k| self.get(k).is_some()));
                Ok(implied.map(|(name, _)| *name).collect())
            }
        }
    }
}
