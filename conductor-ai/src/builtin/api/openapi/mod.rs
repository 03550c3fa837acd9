//! OpenAPI 3 and Swagger 2.

mod body;
mod parameters;

use serde_json::Value;

use super::operation::{
    Key, Operation, Parameter, Place, entries, essence, list, names_secret, scalar_text, substituted, text,
};
use super::source::{resolve, unresolved};

const METHODS: [&str; 8] = ["get", "post", "put", "patch", "delete", "head", "options", "trace"];

pub(super) fn operations(document: &Value) -> Vec<Operation> {
    let mut operations = Vec::new();
    // In the document's own order, which is the order of the tools.
    let paths = resolve(&document["paths"], document).as_object().into_iter().flatten();
    for (path, item) in paths.filter(|(path, _)| !path.starts_with("x-")) {
        let item = resolve(item, document);
        if let Some(unread) = unresolved(item) {
            let obstacle = Some(format!("is at {unread}"));
            operations.push(Operation {
                id: path.clone(),
                path: path.clone(),
                obstacle,
                ..Operation::default()
            });
        }
        for (method, source) in METHODS.into_iter().filter_map(|method| Some((method, item.get(method)?))) {
            operations.push(operation(method, path, [resolve(source, document), item, document]));
        }
    }
    operations
}

fn operation(method: &str, path: &str, [source, item, document]: [&Value; 3]) -> Operation {
    let id = source["operationId"].as_str().filter(|id| !id.trim().is_empty());
    let mut operation = Operation {
        id: id.map_or_else(|| format!("{method} {path}"), str::to_owned),
        summary: text(&source["summary"]).to_owned(),
        description: text(&source["description"]).to_owned(),
        tags: list(&source["tags"]).map(scalar_text).collect(),
        is_deprecated: source["deprecated"] == true,
        method: method.to_uppercase(),
        base_url: base_url([source, item, document]),
        // A fragment only lets one path stand in the document twice.
        path: path.split('#').next().unwrap_or_default().to_owned(),
        headers: accept(source, document).map(|types| ("Accept".to_owned(), types)).into_iter().collect(),
        security: security(source, document),
        obstacle: unresolved(source).map(|unread| format!("is at {unread}")),
        ..Operation::default()
    };
    let declared = parameters::declared(source, item, document);
    parameters::add(&mut operation, &declared, document);
    take_keys(&mut operation);
    body::add(&mut operation, source, &declared, document);
    if method == "trace" {
        operation.obstacle = Some("has the method TRACE, which cannot be sent".to_owned());
    }
    operation
}

/// From the first of an operation, its path and the document that names a server.
fn base_url([operation, item, document]: [&Value; 3]) -> String {
    if let Some(host) = document["host"].as_str() {
        let has_https =
            document["schemes"].is_null() || list(&document["schemes"]).any(|scheme| scheme == "https");
        return format!(
            "{}://{host}{}",
            if has_https { "https" } else { "http" },
            text(&document["basePath"])
        );
    }
    let server = [operation, item, document].into_iter().find_map(|owner| owner["servers"].get(0));
    let server = server.unwrap_or(&Value::Null);
    let variables = entries(&server["variables"]).into_iter();
    let defaults =
        variables.map(|(name, variable)| (format!("{{{name}}}"), scalar_text(&variable["default"])));
    substituted(text(&server["url"]), defaults)
}

/// For an operation that never answers with plain JSON, which is all that is asked for by default.
fn accept(source: &Value, document: &Value) -> Option<String> {
    let successes = entries(&source["responses"]).into_iter().filter(|(status, _)| status.starts_with('2'));
    let contents = successes.flat_map(|(_, response)| entries(&resolve(response, document)["content"]));
    let produced = list(source.get("produces").unwrap_or(&document["produces"])).map(text);
    let mut types: Vec<String> =
        contents.map(|(name, _)| name.as_str()).chain(produced).map(essence).collect();
    types.retain(|name| {
        name.contains('/') && name.chars().all(|c| c.is_ascii_alphanumeric() || "/.+-_".contains(c))
    });
    types.sort();
    types.dedup();
    (!types.is_empty() && types.iter().all(|name| name != "application/json"))
        .then(|| format!("application/json,{}", types.join(",")))
}

/// Some documents describe their key as a required header too. Like any key, it may be missing, and a deploy warns.
fn take_keys(operation: &mut Operation) {
    let is_key =
        |one: &&mut Parameter| one.place == Place::Header && one.is_required && names_secret(&one.name);
    let mut keys = Vec::new();
    for parameter in operation.parameters.iter_mut().filter(is_key).filter(|_| !operation.security.is_empty())
    {
        parameter.is_required = false;
        keys.push(Key::Header(parameter.name.clone()));
    }
    operation.security.extend((!keys.is_empty()).then_some(keys));
}

fn security(source: &Value, document: &Value) -> Vec<Vec<Key>> {
    let schemes = document.get("securityDefinitions").unwrap_or(&document["components"]["securitySchemes"]);
    let key = |(name, _): (&String, &Value)| {
        let scheme = resolve(&resolve(schemes, document)[name], document);
        match (text(&scheme["type"]), text(&scheme["in"])) {
            ("apiKey", "header") => Some(Key::Header(text(&scheme["name"]).to_owned())),
            ("apiKey", "query") => Some(Key::Query(text(&scheme["name"]).to_owned())),
            ("apiKey", _) => Some(Key::Header("Cookie".to_owned())),
            ("mutualTLS", _) => None,
            _ => Some(Key::authorization()),
        }
    };
    let requirements = list(source.get("security").unwrap_or(&document["security"]));
    requirements.map(|requirement| entries(requirement).into_iter().filter_map(key).collect()).collect()
}
