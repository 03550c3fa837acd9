//! Turns the schemas of a document into plain JSON Schema that stands by itself.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::operation::{entries, file_schema, has_type, list, text};
use super::source::{resolve, target, unresolved};

const MAY_BE_NULL: &str = "Null is sent as null, which may clear it.";

/// Copies what the schemas of one tool refer to.
pub(super) struct Adopter<'a> {
    document: &'a Value,
    /// Whether binary strings are the files of a form.
    has_files: bool,
    references: Vec<String>,
    known: BTreeSet<String>,
    pub notes: BTreeSet<String>,
    /// Whether a field that may be left out may also be null.
    pub has_nullable_field: bool,
}

impl<'a> Adopter<'a> {
    pub fn new(document: &'a Value, has_files: bool) -> Self {
        let (references, known, notes) = Default::default();
        Self { document, has_files, references, known, notes, has_nullable_field: false }
    }

    /// The `$defs` for all that has been adopted.
    pub fn definitions(&mut self) -> Map<String, Value> {
        let mut definitions = Map::new();
        while let Some(reference) = self.references.get(definitions.len()).cloned() {
            let mut schema = target(&reference, self.document).cloned().unwrap_or_default();
            self.adopt(&mut schema);
            definitions.insert(definition_name(&reference), schema);
        }
        definitions
    }

    pub fn adopt(&mut self, schema: &mut Value) {
        if self.has_files && is_binary(schema) {
            let description = schema["description"].take();
            *schema = file_schema(true);
            schema["description"] = text(&description).into();
            return;
        }
        if let Some(unread) =
            unresolved(schema).filter(|_| target(text(&schema["$ref"]), self.document).is_none())
        {
            self.notes.insert(format!("any JSON is taken for {unread}"));
            *schema = json!({"description": text(&schema["description"])});
        }
        let Some(keywords) = schema.as_object_mut() else { return };
        modernise(keywords);
        // No specification allows a reference here, but bundlers follow one.
        if let Some(properties) = keywords.get_mut("properties")
            && let Some(reference) = properties["$ref"].as_str()
        {
            *properties = target(reference, self.document).map(references_to(reference)).unwrap_or_default();
        }
        self.drop_read_only(keywords);
        self.mark_nullable(keywords);
        if let Some(Value::String(reference)) = keywords.get_mut("$ref") {
            self.references.extend(self.known.insert(reference.clone()).then(|| reference.clone()));
            *reference =
                format!("#/$defs/{}", definition_name(reference).replace('~', "~0").replace('%', "%25"));
        }
        for (_, child) in children(keywords) {
            self.adopt(child);
        }
    }

    /// What only the API sets has no place in a request.
    fn drop_read_only(&self, keywords: &mut Map<String, Value>) {
        let Some(Value::Object(properties)) = keywords.get_mut("properties") else { return };
        let mut dropped = Vec::new();
        properties.retain(|name, property| {
            let is_read_only =
                property["readOnly"] == true || resolve(property, self.document)["readOnly"] == true;
            dropped.extend(is_read_only.then(|| json!(name)));
            !is_read_only
        });
        if let Some(Value::Array(required)) = keywords.get_mut("required") {
            required.retain(|name| !dropped.contains(name));
        }
    }

    /// The portable form has no null, so the description must tell.
    fn mark_nullable(&mut self, keywords: &mut Map<String, Value>) {
        let required = keywords.get("required").cloned().unwrap_or_default();
        let properties = keywords.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
        for (name, property) in properties {
            let resolved = resolve(property, self.document);
            if list(&required).all(|other| other != name) && (is_nullable(property) || is_nullable(resolved))
            {
                let description = text(property.get("description").unwrap_or(&resolved["description"]));
                property["description"] = format!("{} {MAY_BE_NULL}", description.trim()).into();
                self.has_nullable_field = true;
            }
        }
    }
}

/// The schemas within a schema, each with the name of its property if it has one.
pub(super) fn children(keywords: &mut Map<String, Value>) -> Vec<(Option<&str>, &mut Value)> {
    let mut children = Vec::new();
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "dependentSchemas", Value::Object(named)) => {
                children.extend(named.iter_mut().map(|(name, schema)| (Some(name.as_str()), schema)));
            }
            ("items" | "prefixItems" | "allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => {
                children.extend(schemas.iter_mut().map(|schema| (None, schema)));
            }
            (
                "items"
                | "additionalItems"
                | "contains"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames"
                | "not"
                | "if"
                | "then"
                | "else",
                schema,
            ) => children.push((None, schema)),
            _ => {}
        }
    }
    children
}

pub(super) fn is_binary(schema: &Value) -> bool {
    let is_bytes = schema["format"] == "binary"
        || (schema["contentMediaType"] == "application/octet-stream" && schema["contentEncoding"].is_null());
    schema["type"] == "file" || (is_bytes && schema["type"] != "array")
}

fn is_nullable(schema: &Value) -> bool {
    let mut variants = list(&schema["anyOf"]).chain(list(&schema["oneOf"]));
    schema["nullable"] == true
        || schema["x-nullable"] == true
        || has_type(schema, "null")
        || variants.any(|variant| has_type(variant, "null"))
}

/// A reference to each entry of the object at `parent`. A copy might hold itself.
fn references_to(parent: &str) -> impl Fn(&Value) -> Value {
    move |object| {
        let reference =
            |name: &str| json!({"$ref": format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))});
        entries(object).into_iter().map(|(name, _)| (name, reference(name))).collect()
    }
}

/// Rewrites what the older drafts say with flags.
fn modernise(keywords: &mut Map<String, Value>) {
    keywords.retain(|keyword, value| keyword != "required" || value.is_array());
    if keywords.remove("x-nullable") == Some(json!(true)) {
        keywords.insert("nullable".to_owned(), true.into());
    }
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if keywords.get(exclusive).is_some_and(Value::is_boolean)
            && keywords.remove(exclusive) == Some(json!(true))
        {
            let bound = keywords.remove(inclusive);
            keywords.extend(bound.map(|bound| (exclusive.to_owned(), bound)));
        }
    }
}

/// No two references share one.
fn definition_name(reference: &str) -> String {
    let pointer = reference.strip_prefix("#/").unwrap_or(reference);
    pointer.replace('~', "~t").replace('.', "~d").replace('/', ".")
}
