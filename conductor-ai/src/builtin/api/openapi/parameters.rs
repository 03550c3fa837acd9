//! The parameters in a path, a query or a header.

use serde_json::{Value, json};

use crate::builtin::api::operation::{
    Operation, Parameter, Place, entries, has_type, list, scalar_text, text,
};
use crate::builtin::api::source::{resolve, unresolved};
use crate::spec::layout::Style;

/// The specification has a reader pass these over, since other parts of a document describe them.
const IMPLIED_HEADERS: [&str; 3] = ["accept", "content-type", "content-length"];

/// Those of the path, unless the operation has its own of that name, and then the operation's.
pub(super) fn declared<'a>(source: &'a Value, item: &'a Value, document: &'a Value) -> Vec<&'a Value> {
    let mut declared: Vec<&Value> = Vec::new();
    for owner in [item, source] {
        for parameter in list(resolve(&owner["parameters"], document)).map(|one| resolve(one, document)) {
            declared.retain(|known| ["name", "in", "$ref"].iter().any(|key| known[key] != parameter[key]));
            declared.push(parameter);
        }
    }
    declared
}

pub(super) fn add(operation: &mut Operation, declared: &[&Value], document: &Value) {
    for source in declared {
        let name = scalar_text(&source["name"]);
        let place = match text(&source["in"]).to_ascii_lowercase().as_str() {
            "path" => Place::Path,
            "query" => Place::Query,
            "header" if IMPLIED_HEADERS.contains(&&*name.to_ascii_lowercase()) => continue,
            "header" => Place::Header,
            "cookie" => Place::Cookie,
            "body" | "formdata" => continue,
            other => {
                let what =
                    unresolved(source).unwrap_or_else(|| format!("`{name}` in `{other}`, which is no place"));
                operation.notes.push(format!("it is sent without its parameter {what}"));
                continue;
            }
        };
        let parameter = parameter(&name, place, source, document);
        if place == Place::Path {
            place_in_path(operation, &parameter, source);
        }
        operation.parameters.push(parameter);
    }
}

fn parameter(name: &str, place: Place, source: &Value, document: &Value) -> Parameter {
    let content = entries(&source["content"]).first().map(|(_, content)| &content["schema"]);
    // In Swagger 2 a parameter is its own schema.
    let schema = resolve(content.or(source.get("schema")).unwrap_or(source), document);
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    if let Some(description) = source["description"].as_str() {
        schema["description"] = description.into();
    }
    let mut style = match content {
        Some(_) if has_type(&schema, "string") => None,
        Some(_) => Some(Style::Json),
        None => Some(style(source, place == Place::Query)),
    };
    let is_list = has_type(&schema, "array");
    match style {
        Some(Style::Joined(separator)) if is_list => schema = as_joined_text(&schema, separator, document),
        _ if ["string", "integer", "number", "boolean"].iter().any(|name| schema["type"] == *name) => {
            style.take_if(|style| *style != Style::Json);
        }
        Some(Style::Exploded) if is_list => style = None,
        _ => {}
    }
    Parameter {
        style,
        ..Parameter::new(name, place, schema, place == Place::Path || source["required"] == true)
    }
}

/// Of a parameter or of a form's field. In a path or a header there are no `pairs` to explode into.
pub(super) fn style(source: &Value, has_pairs: bool) -> Style {
    let is_swagger = !source["type"].is_null();
    let written = text(source.get("collectionFormat").unwrap_or(&source["style"]));
    let is_exploded = source["explode"].as_bool().unwrap_or(matches!(written, "" | "form") && !is_swagger);
    match written {
        "deepObject" if has_pairs => Style::Deep,
        _ if has_pairs && (is_exploded || written == "multi") => Style::Exploded,
        "label" if is_exploded => Style::Joined('.'),
        "pipes" | "pipeDelimited" => Style::Joined('|'),
        "ssv" | "spaceDelimited" => Style::Joined(' '),
        "tsv" => Style::Joined('\t'),
        _ => Style::Joined(','),
    }
}

/// A list that is sent as one value is offered as one.
fn as_joined_text(list_schema: &Value, separator: char, document: &Value) -> Value {
    let separator = match separator {
        ',' => "commas".to_owned(),
        ' ' => "spaces".to_owned(),
        '\t' => "tabs".to_owned(),
        other => format!("`{other}`"),
    };
    let choices: Vec<String> =
        list(&resolve(&list_schema["items"], document)["enum"]).map(scalar_text).collect();
    let choices =
        if choices.is_empty() { String::new() } else { format!(" Each is one of: {}.", choices.join(", ")) };
    let description =
        format!("{} Separate values with {separator}.{choices}", text(&list_schema["description"]));
    json!({"type": "string", "description": description})
}

/// Writes what the style puts before the value into the path itself.
fn place_in_path(operation: &mut Operation, parameter: &Parameter, source: &Value) {
    let (name, written) = (&parameter.name, text(&source["style"]));
    let is_repeated = written == "matrix" && parameter.style.is_some();
    if source["explode"] == true && (is_repeated || has_type(&parameter.schema, "object")) {
        operation.obstacle = Some(format!("explodes `{name}` in its path, which cannot be sent"));
    }
    let prefix = match written {
        "label" => ".".to_owned(),
        "matrix" => format!(";{name}="),
        _ => return,
    };
    operation.path = operation.path.replace(&format!("{{{name}}}"), &format!("{prefix}{{{name}}}"));
}
