//! Postman collections, version 2. They have examples in place of schemas.

use serde_json::{Value, json};

use super::{Operation, list, text};

pub(super) fn operations(collection: &Value) -> Vec<Operation> {
    let mut operations = Vec::new();
    walk(collection, "", collection, &mut operations);
    operations
}

fn walk(folder: &Value, prefix: &str, collection: &Value, operations: &mut Vec<Operation>) {
    for item in list(&folder["item"]) {
        let name = format!("{prefix} {}", text(&item["name"]).to_lowercase());
        match item.get("request") {
            Some(request) => operations.push(operation(name, request, collection)),
            None => walk(item, &name, collection, operations),
        }
    }
}

fn operation(name: String, request: &Value, collection: &Value) -> Operation {
    let url = request.get("url").unwrap_or(request);
    let fill = |url: String, variable: &Value| match text(&variable["value"]) {
        "" => url,
        value => url.replace(&format!("{{{{{}}}}}", text(&variable["key"])), value),
    };
    let raw = url.get("raw").unwrap_or(url).as_str().map_or_else(|| from_parts(url), str::to_owned);
    let (address, query) = raw.split_once('?').unwrap_or((&raw, ""));
    let after_scheme = address.find("://").map_or(0, |index| index + "://".len());
    let (host, path) = address
        .split_at(address[after_scheme..].find('/').map_or(address.len(), |index| after_scheme + index));
    let mut operation = Operation {
        name,
        description: description(request).to_owned(),
        method: request["method"].as_str().unwrap_or("GET").to_owned(),
        base_url: list(&collection["variable"]).fold(host.to_owned(), fill),
        ..Operation::default()
    };
    for segment in list(&collection["variable"]).fold(path.to_owned(), fill).split('/').skip(1) {
        let slot = segment.strip_prefix(':').or_else(|| segment.strip_prefix("{{")?.strip_suffix("}}"));
        if let Some(slot) = slot {
            operation.add(slot, parameter(slot, &url["variable"]), true);
        }
        operation.path = slot.map_or_else(
            || format!("{}/{segment}", operation.path),
            |slot| format!("{}/{{{slot}}}", operation.path),
        );
    }
    let written = query.split('&').map(|pair| pair.split('=').next().unwrap_or_default());
    for key in
        written.chain(list(&url["query"]).map(|entry| text(&entry["key"]))).filter(|key| !key.is_empty())
    {
        if operation.query.insert(key.to_owned()) {
            operation.add(key, parameter(key, &url["query"]), false);
        }
    }
    let headers = list(&request["header"])
        .filter(|header| header["disabled"] != true)
        .map(|header| text(&header["key"]));
    let is_implied = |name: &&str| ["content-type", "accept"].contains(&name.to_ascii_lowercase().as_str());
    operation.needed_headers = headers.filter(|name| !is_implied(name)).map(str::to_owned).collect();
    match (text(&request["body"]["mode"]), text(&request["body"]["raw"]).trim()) {
        ("" | "raw", "") => {}
        // An example with a variable in place of a number is no JSON, but stands for some.
        ("raw", raw) if raw.starts_with(['{', '[']) => {
            let unread = || json!({"description": format!("Like this: {raw}")});
            operation.add_body(
                serde_json::from_str(raw).map_or_else(|_| unread(), |example| schema_like(&example)),
                true,
            );
        }
        _ => operation.obstacle = Some("takes a body that is not JSON".to_owned()),
    }
    operation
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

fn parameter(key: &str, described: &Value) -> Value {
    json!({"type": "string", "description": list(described).find(|entry| entry["key"] == key).map_or("", description)})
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
