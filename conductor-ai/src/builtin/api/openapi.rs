//! OpenAPI 3 and Swagger 2.

use serde_json::{Map, Value, json};

use super::{Operation, list, text};

const METHODS: [&str; 7] = ["get", "post", "put", "patch", "delete", "head", "options"];
const MAX_REFERENCE_CHAIN: usize = 16;

pub(super) fn operations(document: &Value) -> Vec<Operation> {
    let mut operations = Vec::new();
    for (path, item) in document["paths"].as_object().into_iter().flatten() {
        let item = resolve(item, document);
        for (method, source) in METHODS.into_iter().filter_map(|method| Some((method, item.get(method)?))) {
            let mut operation = Operation {
                name: source["operationId"]
                    .as_str()
                    .map_or_else(|| format!("{method} {path}"), str::to_owned),
                description: text(source.get("summary").unwrap_or(&source["description"])).to_owned(),
                method: method.to_owned(),
                base_url: base_url([source, item, document]),
                path: path.clone(),
                ..Operation::default()
            };
            let own: Vec<&Value> =
                list(&source["parameters"]).map(|parameter| resolve(parameter, document)).collect();
            let is_overridden = |shared: &Value| {
                own.iter().any(|own| own["name"] == shared["name"] && own["in"] == shared["in"])
            };
            let shared = list(&item["parameters"])
                .map(|parameter| resolve(parameter, document))
                .filter(|shared| !is_overridden(shared));
            for parameter in shared.chain(own.iter().copied()) {
                add_parameter(&mut operation, parameter, document);
            }
            add_request_body(&mut operation, resolve(&source["requestBody"], document));
            operations.push(operation);
        }
    }
    operations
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
    let server = [operation, item, document]
        .into_iter()
        .find_map(|owner| owner["servers"].get(0))
        .unwrap_or(&Value::Null);
    let variables = server["variables"].as_object().into_iter().flatten();
    variables.fold(text(&server["url"]).to_owned(), |url, (name, variable)| {
        url.replace(&format!("{{{name}}}"), text(&variable["default"]))
    })
}

fn add_parameter(operation: &mut Operation, parameter: &Value, document: &Value) {
    let (name, is_required) = (text(&parameter["name"]), parameter["required"] == true);
    // In Swagger 2 a parameter is its own schema.
    let mut schema = resolve(parameter.get("schema").unwrap_or(parameter), document)
        .as_object()
        .cloned()
        .unwrap_or_default();
    schema.extend(
        parameter.get("description").map(|description| ("description".to_owned(), description.clone())),
    );
    let is_list = schema.get("type").is_some_and(|name| name == "array");
    let is_joined = parameter["explode"] == false
        || (parameter["schema"].is_null() && parameter["collectionFormat"] != "multi");
    if is_list && text(&parameter["in"]) != "body" && (is_joined || parameter["in"] == "path") {
        let separator = match text(parameter.get("collectionFormat").unwrap_or(&parameter["style"])) {
            "pipes" | "pipeDelimited" => "`|`",
            "ssv" | "spaceDelimited" => "spaces",
            "tsv" => "tabs",
            _ => "commas",
        };
        let description = format!("{} Separate values with {separator}.", text(&parameter["description"]));
        schema = Map::from_iter([
            ("type".to_owned(), json!("string")),
            ("description".to_owned(), json!(description)),
        ]);
    }
    match text(&parameter["in"]) {
        "path" => operation.add(name, schema.into(), true),
        "query"
            if parameter["style"] != "deepObject"
                && schema.get("type").is_none_or(|name| name != "object") =>
        {
            operation.query.insert(name.to_owned());
            operation.add(name, schema.into(), is_required);
        }
        "body" => operation.add_body(schema.into(), is_required),
        "header" => operation.needed_headers.extend(is_required.then(|| name.to_owned())),
        "formData" => operation.obstacle = Some("takes a form, and only JSON can be sent".to_owned()),
        place if is_required => {
            operation.obstacle = Some(format!("has the {place} parameter `{name}`, which cannot be sent"))
        }
        _ => {}
    }
}

fn add_request_body(operation: &mut Operation, body: &Value) {
    let Some(content) = body["content"].as_object() else { return };
    match content
        .iter()
        .find(|(media_type, _)| media_type.starts_with("application/json") || *media_type == "*/*")
    {
        Some((_, json)) => {
            operation.add_body(json.get("schema").cloned().unwrap_or(json!({})), body["required"] == true)
        }
        None => operation.obstacle = Some("takes a body that is not JSON".to_owned()),
    }
}

fn resolve<'a>(value: &'a Value, document: &'a Value) -> &'a Value {
    let target = |value: &&'a Value| document.pointer(value["$ref"].as_str()?.strip_prefix('#')?);
    std::iter::successors(Some(value), target).take(MAX_REFERENCE_CHAIN).last().unwrap_or(value)
}

/// Copies what `schema` refers to in the document into its own `$defs`, as plain JSON Schema.
pub(super) fn inline_references(schema: &mut Value, document: &Value) {
    let (mut references, mut definitions) = (Vec::new(), Map::new());
    adopt(schema, document, &mut references);
    while let Some(reference) = references.get(definitions.len()).cloned() {
        let mut target = document.pointer(&reference[1..]).cloned().unwrap_or_default();
        adopt(&mut target, document, &mut references);
        definitions.insert(definition_name(&reference), target);
    }
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
}

/// No two references share one.
fn definition_name(reference: &str) -> String {
    reference["#/".len()..].replace('~', "~t").replace('.', "~d").replace('/', ".")
}

fn adopt(schema: &mut Value, document: &Value, references: &mut Vec<String>) {
    let Some(keywords) = schema.as_object_mut() else {
        return schema
            .as_array_mut()
            .into_iter()
            .flatten()
            .for_each(|item| adopt(item, document, references));
    };
    // In the older drafts these are flags, on a property or beside a bound.
    keywords.retain(|keyword, value| keyword != "required" || value.is_array());
    // What only the API sets has no place in a request.
    let properties = keywords.get("properties").and_then(Value::as_object).into_iter().flatten();
    let read_only: Vec<String> = properties
        .filter(|(_, property)| resolve(property, document)["readOnly"] == true)
        .map(|(name, _)| name.clone())
        .collect();
    for (keyword, value) in &mut *keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                properties.retain(|name, _| !read_only.contains(name))
            }
            ("required", Value::Array(names)) => {
                names.retain(|name| read_only.iter().all(|other| name != other))
            }
            _ => {}
        }
    }
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if keywords.get(exclusive).is_some_and(Value::is_boolean)
            && keywords.remove(exclusive) == Some(json!(true))
        {
            let bound = keywords.remove(inclusive);
            keywords.extend(bound.map(|bound| (exclusive.to_owned(), bound)));
        }
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), &mut *value) {
            ("$ref", Value::String(reference))
                if reference.starts_with("#/") && document.pointer(&reference[1..]).is_some() =>
            {
                references.extend((!references.contains(reference)).then(|| reference.clone()));
                *reference =
                    format!("#/$defs/{}", definition_name(reference).replace('~', "~0").replace('%', "%25"));
            }
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(|property| adopt(property, document, references))
            }
            ("items" | "prefixItems" | "additionalProperties" | "allOf" | "anyOf" | "oneOf", _) => {
                adopt(value, document, references)
            }
            _ => {}
        }
    }
}
