//! An operation's body, in the one of its media types that suits a model best.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::parameters::style;
use crate::builtin::api::operation::{
    Body, Operation, entries, essence, has_type, is_json, list, parts_mut, scalar_text, text,
};
use crate::builtin::api::schema::is_binary;
use crate::builtin::api::source::{resolve, unresolved};
use crate::spec::layout::{BodyFormat, Style};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const MAX_FORM_PARTS: usize = 64;

/// In the order in which they are preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    PlainJson,
    AnyType,
    OtherJson,
    /// Swagger 2 has one schema for all of a body's types, and this type needs a list.
    JsonPatch,
    Form,
    Multipart,
    Text,
    Bytes,
}

pub(super) fn add(operation: &mut Operation, source: &Value, parameters: &[&Value], document: &Value) {
    let request = resolve(&source["requestBody"], document);
    if let Some(unread) = unresolved(request) {
        operation.obstacle = Some(format!("has its body at {unread}"));
    }
    let consumed: Vec<&str> =
        list(source.get("consumes").unwrap_or(&document["consumes"])).map(text).collect();
    let is_in = |parameter: &Value, place| text(&parameter["in"]).eq_ignore_ascii_case(place);
    let fields: Vec<&Value> = parameters.iter().copied().filter(|one| is_in(one, "formData")).collect();
    let body = if let Some(whole) = parameters.iter().find(|parameter| is_in(parameter, "body")) {
        let types = if consumed.is_empty() { vec![JSON] } else { consumed };
        best(types.into_iter().map(|media_type| (media_type, *whole)), whole, document)
    } else if fields.is_empty() {
        let content = entries(&request["content"]).into_iter();
        best(content.map(|(media_type, content)| (media_type.as_str(), content)), request, document)
    } else {
        Some(form(&fields, &consumed))
    };
    let needs_no_body = !["POST", "PUT", "PATCH"].contains(&operation.method.as_str());
    operation.body = body.filter(|body| !(needs_no_body && is_empty(body, document)));
}

/// `owner` says whether it is required, and each content has a `schema`.
fn best<'a>(
    contents: impl Iterator<Item = (&'a str, &'a Value)>,
    owner: &Value,
    document: &Value,
) -> Option<Body> {
    let ranked = contents.map(|(media_type, content)| {
        (kind(media_type, resolve(&content["schema"], document)), media_type, content)
    });
    let (kind, media_type, content) = ranked.min_by_key(|(kind, ..)| *kind)?;
    let is_required = owner["required"] == true;
    let schema = content.get("schema").filter(|schema| schema.is_object()).cloned().unwrap_or(json!({}));
    let (media_type, format) = match kind {
        Kind::PlainJson | Kind::AnyType => (JSON, BodyFormat::Json),
        Kind::OtherJson | Kind::JsonPatch => (media_type, BodyFormat::Json),
        Kind::Form => (FORM, BodyFormat::Form(styles(content))),
        Kind::Multipart => (MULTIPART, BodyFormat::Multipart(styles(content))),
        Kind::Text => {
            return Some(Body::text(
                &media_type.replace("/*", "/plain"),
                text(&owner["description"]),
                is_required,
            ));
        }
        Kind::Bytes => return Some(Body::bytes(media_type, is_required)),
    };
    let schema = if format == BodyFormat::Json { schema } else { with_own_fields(&schema, document, &mut 0) };
    Some(Body { media_type: media_type.to_owned(), format, schema, is_required })
}

/// A form's schema, with no reference between it and its fields, of which `Api::parameter` may take some.
fn with_own_fields(form: &Value, document: &Value, parts: &mut usize) -> Value {
    let mut form = resolve(form, document).clone();
    for part in parts_mut(&mut form) {
        *parts += 1;
        if *parts <= MAX_FORM_PARTS {
            *part = with_own_fields(part, document, parts);
        }
    }
    form
}

fn kind(media_type: &str, schema: &Value) -> Kind {
    const TEXT_ENDINGS: [&str; 8] = ["xml", "yaml", "ndjson", "jsonl", "csv", "sdp", "graphql", "sql"];
    match essence(media_type).as_str() {
        JSON => Kind::PlainJson,
        "*/*" | "application/*" | "application/*+json" if !is_binary(schema) => Kind::AnyType,
        "application/json-patch+json" if !has_type(schema, "array") => Kind::JsonPatch,
        other if is_json(other) => Kind::OtherJson,
        FORM => Kind::Form,
        MULTIPART => Kind::Multipart,
        other if other.starts_with("text/") || TEXT_ENDINGS.iter().any(|end| other.ends_with(end)) => {
            Kind::Text
        }
        _ => Kind::Bytes,
    }
}

fn styles(content: &Value) -> BTreeMap<String, Style> {
    let styled = entries(&content["encoding"]).into_iter().filter_map(|(field, encoding)| {
        let has_style = !encoding["style"].is_null() || !encoding["explode"].is_null();
        let as_json = is_json(text(&encoding["contentType"])).then_some(Style::Json);
        Some((field.clone(), has_style.then(|| style(encoding, true)).or(as_json)?))
    });
    styled.collect()
}

/// Of Swagger 2, where each field is a parameter.
fn form(fields: &[&Value], consumed: &[&str]) -> Body {
    let (mut properties, mut required, mut styles) = (Map::new(), Vec::new(), BTreeMap::new());
    for field in fields {
        let name = scalar_text(&field["name"]);
        required.extend((field["required"] == true).then(|| name.clone()));
        styles.extend(has_type(field, "array").then(|| (name.clone(), style(field, true))));
        properties.insert(name, (*field).clone());
    }
    let takes = |wanted| consumed.iter().any(|media_type| essence(media_type) == wanted);
    let has_file = fields.iter().any(|field| is_binary(field) || is_binary(&field["items"]));
    let (media_type, format) = if has_file || (takes(MULTIPART) && !takes(FORM)) {
        (MULTIPART, BodyFormat::Multipart(styles))
    } else {
        (FORM, BodyFormat::Form(styles))
    };
    let is_required = !required.is_empty();
    let schema = json!({"type": "object", "properties": properties, "required": required});
    Body { media_type: media_type.to_owned(), format, schema, is_required }
}

/// Some documents give every operation a body, with nothing in it.
fn is_empty(body: &Body, document: &Value) -> bool {
    let schema = resolve(&body.schema, document);
    let holds_something = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "type" => value != "object",
        "properties" => !entries(value).is_empty(),
        "additionalProperties" => *value != false,
        other => !["description", "title"].contains(&other),
    };
    !body.is_required && !entries(schema).into_iter().any(holds_something)
}
