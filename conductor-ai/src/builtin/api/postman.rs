//! Postman collections, version 2. They have examples in place of schemas.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::names::is_too_long;
use super::operation::{
    Body, Key, Operation, Parameter, Place, file_schema, is_json, list, names_secret, scalar_text,
    substituted, text,
};
use crate::spec::layout::BodyFormat;

/// What a folder hands down.
#[derive(Clone)]
struct Scope<'a> {
    folders: Vec<&'a str>,
    variables: Vec<&'a Value>,
    auth: &'a Value,
}

pub(super) fn operations(collection: &Value) -> Vec<Operation> {
    let mut operations = Vec::new();
    walk(
        collection,
        Scope { folders: Vec::new(), variables: Vec::new(), auth: &Value::Null },
        &mut operations,
    );
    operations
}

fn walk<'a>(folder: &'a Value, scope: Scope<'a>, operations: &mut Vec<Operation>) {
    let scope = scope.inside(folder);
    for item in list(&folder["item"]) {
        let name = text(&item["name"]);
        match item.get("request") {
            Some(request) => operations.push(operation(name, request, &scope.clone().inside(request))),
            None => walk(
                item,
                Scope { folders: [&scope.folders[..], &[name]].concat(), ..scope.clone() },
                operations,
            ),
        }
    }
}

impl<'a> Scope<'a> {
    fn inside(mut self, owner: &'a Value) -> Self {
        self.variables.splice(0..0, list(&owner["variable"]));
        if !["", "inherit"].contains(&text(&owner["auth"]["type"])) {
            self.auth = &owner["auth"];
        }
        self
    }

    /// With each `{{variable}}` that has a value filled in.
    fn filled(&self, template: &str) -> String {
        fill(template, self.variables.iter().copied())
    }

    /// What the collection itself sends under `name`, unless that only stands for a value or may be a secret.
    fn literal(&self, name: &str, template: &str) -> Option<String> {
        let is_open =
            |variable: &&Value| variable["type"] != "secret" && !names_secret(text(&variable["key"]));
        let value = fill(template, self.variables.iter().copied().filter(is_open));
        (!names_secret(name) && !is_stand_in(&value)).then_some(value)
    }

    fn security(&self) -> Vec<Vec<Key>> {
        // Version 2.1 has a list of settings, and 2.0 an object.
        let setting = |name| {
            let settings = &self.auth["apikey"];
            text(
                list(settings)
                    .find(|entry| entry["key"] == name)
                    .map_or(&settings[name], |entry| &entry["value"]),
            )
        };
        let key = match text(&self.auth["type"]) {
            "" | "noauth" => return Vec::new(),
            "apikey" if setting("in") == "query" => Key::Query(self.filled(setting("key"))),
            "apikey" => Key::Header(self.filled(setting("key"))),
            _ => Key::authorization(),
        };
        vec![vec![key]]
    }
}

fn fill<'a>(template: &str, variables: impl Iterator<Item = &'a Value>) -> String {
    let entry =
        |variable: &Value| (format!("{{{{{}}}}}", text(&variable["key"])), scalar_text(&variable["value"]));
    substituted(template, variables.map(entry).filter(|(_, value)| !value.is_empty()))
}

fn is_stand_in(value: &str) -> bool {
    value.is_empty() || value.contains('{') || value.starts_with('<')
}

fn operation(name: &str, request: &Value, scope: &Scope<'_>) -> Operation {
    let url = request.get("url").unwrap_or(request);
    let raw = url.get("raw").unwrap_or(url).as_str().map_or_else(|| from_parts(url), str::to_owned);
    let raw = raw.split('#').next().unwrap_or_default().trim();
    let (address, query) = raw.split_once('?').unwrap_or((raw, ""));
    let after_scheme = address.find("://").map_or(0, |index| index + "://".len());
    let (host, path) = address
        .split_at(address[after_scheme..].find('/').map_or(address.len(), |index| after_scheme + index));
    let id = [&scope.folders[..], &[name]].concat().join(" ").to_lowercase();
    let mut operation = Operation {
        // The tool's name says it, unless that is cut short.
        summary: if is_too_long(&id) { name.to_owned() } else { String::new() },
        id,
        description: description(request).to_owned(),
        tags: scope.folders.iter().map(|folder| (*folder).to_owned()).collect(),
        method: request["method"].as_str().unwrap_or("GET").trim().to_uppercase(),
        base_url: scope.filled(host),
        path: with_slots(&scope.filled(path)),
        security: scope.security(),
        ..Operation::default()
    };
    let slots = operation.path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    operation.parameters = slots
        .map(|slot| Parameter::new(slot, Place::Path, described(slot, &url["variable"]), true))
        .collect();
    add_query(&mut operation, query, &url["query"], scope);
    let media_type = add_headers(&mut operation, &request["header"], scope);
    if request["body"]["disabled"] != true {
        add_body(&mut operation, &request["body"], media_type.as_deref(), scope);
    }
    operation
}

/// Writes `:name` and `{{name}}` as `{name}`.
fn with_slots(path: &str) -> String {
    let segment = |segment: &str| match segment.strip_prefix(':') {
        Some(slot) => format!("{{{slot}}}"),
        None => segment.replace("{{", "{").replace("}}", "}"),
    };
    path.split('/').map(segment).collect::<Vec<_>>().join("/")
}

fn add_query(operation: &mut Operation, written: &str, listed: &Value, scope: &Scope<'_>) {
    let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let written = written.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let enabled = list(listed).map(|entry| {
        (text(&entry["key"]), if entry["disabled"] == true { "" } else { text(&entry["value"]) })
    });
    for (key, value) in written.chain(enabled).filter(|(key, _)| !key.is_empty()) {
        let name = decoded(key);
        let default = scope.literal(key, value).map(|value| decoded(&value.replace('+', " ")));
        let known =
            operation.parameters.iter().find(|known| known.name == name && known.place == Place::Query);
        let note = match &default {
            None if !is_stand_in(&scope.filled(value)) => Some(format!(
                "the value of `{name}` may be a secret, and is not sent; set it with `parameter`"
            )),
            Some(_) if known.is_some_and(|known| known.default != default) => {
                Some(format!("only the first value of `{name}` is sent"))
            }
            _ => None,
        };
        if known.is_none() {
            let parameter = Parameter::new(&name, Place::Query, described(key, listed), false);
            operation.parameters.push(Parameter { default, ..parameter });
        }
        operation.notes.extend(note.filter(|note| !operation.notes.contains(note)));
    }
}

/// Gives the body's media type, if a header names it.
fn add_headers(operation: &mut Operation, headers: &Value, scope: &Scope<'_>) -> Option<String> {
    let mut media_type = None;
    for header in list(headers).filter(|header| header["disabled"] != true) {
        let name = text(&header["key"]).trim();
        let is_plain = |value: &String| value.chars().all(|c| c.is_ascii() && !c.is_ascii_control());
        match (
            name.to_ascii_lowercase().as_str(),
            scope.literal(name, text(&header["value"])).filter(is_plain),
        ) {
            ("content-type", value) => media_type = value,
            ("" | "content-length" | "host", _) | ("accept", None) => {}
            (_, Some(value)) => operation.headers.push((name.to_owned(), value)),
            (_, None) => {
                operation.parameters.push(Parameter::new(name, Place::Header, described(name, headers), true))
            }
        }
    }
    media_type
}

fn add_body(operation: &mut Operation, body: &Value, declared: Option<&str>, scope: &Scope<'_>) {
    let json = |schema| {
        let media_type =
            declared.filter(|declared| is_json(declared)).unwrap_or("application/json").to_owned();
        Body { media_type, format: BodyFormat::Json, schema, is_required: true }
    };
    let form = |mode, media_type: &str, format| {
        let field = |entry: &Value| {
            if entry["type"] == "file" {
                return file_schema(true);
            }
            let value = scope.literal(text(&entry["key"]), text(&entry["value"]));
            let example = value.map(|value| format!(" Like this: {value}")).unwrap_or_default();
            json!({"type": "string", "description": format!("{}{example}", description(entry)).trim()})
        };
        let fields: Map<_, _> =
            list(&body[mode]).map(|entry| (text(&entry["key"]).to_owned(), field(entry))).collect();
        let schema = json!({"type": "object", "properties": fields});
        (!fields.is_empty()).then(|| Body {
            media_type: media_type.to_owned(),
            format,
            schema,
            is_required: false,
        })
    };
    operation.body = match (text(&body["mode"]), text(&body["raw"]).trim()) {
        (mode @ "urlencoded", _) => {
            form(mode, "application/x-www-form-urlencoded", BodyFormat::Form(BTreeMap::new()))
        }
        (mode @ "formdata", _) => form(mode, "multipart/form-data", BodyFormat::Multipart(BTreeMap::new())),
        ("file", _) => Some(Body::bytes(declared.unwrap_or("*/*"), true)),
        ("graphql", _) => Some(json(json!({"type": "object", "required": ["query"], "properties": {
            "query": {"type": "string", "description": format!("Like this: {}", text(&body["graphql"]["query"]))},
            "variables": {"type": "object"},
        }}))),
        (_, "") => None,
        // An example with a variable in place of a number is no JSON, but stands for some.
        (_, raw) if raw.starts_with(['{', '[']) => Some(json(serde_json::from_str(raw).map_or_else(
            |_| json!({"description": format!("Like this: {raw}")}),
            |example| schema_like(&example),
        ))),
        (_, raw) => {
            let is_xml = body["options"]["raw"]["language"] == "xml";
            let media_type = declared.unwrap_or(if is_xml { "application/xml" } else { "text/plain" });
            Some(Body::text(media_type, &format!("Like this: {raw}"), true))
        }
    };
}

fn from_parts(url: &Value) -> String {
    let joined = |parts: &Value, separator| {
        parts
            .as_str()
            .map_or_else(|| list(parts).map(text).collect::<Vec<_>>().join(separator), str::to_owned)
    };
    let scheme = url["protocol"].as_str().map(|protocol| format!("{protocol}://")).unwrap_or_default();
    let port = url["port"].as_str().map(|port| format!(":{port}")).unwrap_or_default();
    format!(
        "{scheme}{}{port}/{}",
        joined(&url["host"], "."),
        joined(&url["path"], "/").trim_start_matches('/')
    )
}

fn description(owner: &Value) -> &str {
    text(owner["description"].get("content").unwrap_or(&owner["description"]))
}

/// The schema of a string, which one of `entries` may describe.
fn described(key: &str, entries: &Value) -> Value {
    json!({"type": "string", "description": list(entries).find(|entry| entry["key"] == key).map_or("", description)})
}

fn schema_like(example: &Value) -> Value {
    match example {
        Value::Null => json!({}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Number(_) => json!({"type": "number"}),
        Value::String(_) => json!({"type": "string"}),
        Value::Array(items) => {
            json!({"type": "array", "items": schema_like(items.first().unwrap_or(&Value::Null))})
        }
        Value::Object(entries) => {
            let properties: Value = entries.iter().map(|(key, value)| (key, schema_like(value))).collect();
            json!({"type": "object", "properties": properties})
        }
    }
}
