//! The schemas of real documents, which are often faulty or huge.

use conductor_ai::Api;
use serde_json::{Map, Value, json};

use super::{api, names, only_operation, only_tool, with_paths};

fn posting(schema: &Value, schemas: &Value) -> Api {
    let body = json!({"content": {"application/json": {"schema": schema}}});
    api(&json!({"paths": {"/a": {"post": {"requestBody": body}}}, "components": {"schemas": schemas}}))
}

#[test]
fn a_faulty_keyword_is_dropped_with_a_note_and_the_rest_is_kept() {
    for (faulty, keyword) in [
        (json!({"type": "String"}), "type"),
        (json!({"type": "string", "maxLength": "9"}), "maxLength"),
        (json!({"type": "integer", "minimum": 5, "maximum": 1}), "minimum"),
        (json!({"type": "string", "enum": "a"}), "enum"),
        (json!({"type": "string", "description": 5}), "description"),
        (json!({"allOf": [{"type": "string"}, {"type": "object", "required": ["a"]}]}), "allOf"),
    ] {
        let schemas = json!({"Pet": {"type": "object", "properties": {"odd": faulty, "age": {"type": "integer", "minimum": 0}}}});
        let api = posting(&json!({"$ref": "#/components/schemas/Pet"}), &schemas);
        let age = &only_tool(&api).input_schema()["properties"]["body"]["properties"]["age"].clone();
        assert_eq!(*age, json!({"type": "integer", "minimum": 0}));
        let note = format!("the `{keyword}` of `body.odd` is faulty or too large, and is not checked");
        assert_eq!(only_operation(&api).notes(), [note]);
    }
}

#[test]
fn a_schema_that_is_too_large_inlined_is_cut_at_a_depth() {
    let reference = |level: usize| json!({"$ref": format!("#/components/schemas/L{}", level % 40)});
    let level = |level: usize| {
        let properties =
            json!({"name": {"type": "string"}, "a": reference(level + 1), "b": reference(level + 1)});
        (format!("L{level}"), json!({"type": "object", "properties": properties}))
    };
    let api = posting(&reference(0), &(0..40).map(level).collect::<Map<_, _>>().into());
    let tool = only_tool(&api);
    assert_eq!(
        tool.input_schema()["properties"]["body"]["properties"]["a"]["properties"]["name"]["type"],
        "string"
    );
    assert!(only_operation(&api).notes()[0].starts_with("any JSON is taken where"));
}

#[test]
fn the_properties_themselves_may_be_a_reference() {
    let fields = json!({"$ref": "#/components/schemas/fields"});
    let schemas = json!({"fields": {"a/b": {"type": "integer"}, "next": {"properties": fields}}});
    let tool = only_tool(&posting(&json!({"properties": fields}), &schemas));
    assert_eq!(tool.input_schema()["properties"]["body"]["properties"]["a_b"], json!({"type": "integer"}));
}

#[test]
fn a_path_and_its_parameters_are_made_to_agree() {
    let parameters = json!([
        {"name": "id", "in": "path", "schema": {"type": "string", "readOnly": true, "nullable": true}},
        {"name": "id", "in": "query", "schema": {"type": "integer"}},
        {"name": "body", "in": "query"},
        {"name": "term", "in": "path"},
    ]);
    let body = json!({"content": {"application/json": {}}});
    let api = with_paths(
        &json!({"/{id}/{undeclared}?q={term}&beta=true": {"post": {"parameters": parameters, "requestBody": body}}}),
    );
    let schema = only_tool(&api).input_schema().clone();
    let mut names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    names.sort();
    assert_eq!(names, ["body", "id", "q", "query_body", "query_id", "undeclared"]);
    assert_eq!(schema["required"], json!(["id", "q", "undeclared"]));
}

/// Replaces one value of a sound document at a time with each kind of JSON.
#[test]
fn no_document_makes_it_panic() {
    fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
        found.push(at.to_owned());
        for (key, child) in value.as_object().into_iter().flatten() {
            pointers(child, &format!("{at}/{}", key.replace('/', "~1")), found);
        }
        for (index, child) in value.as_array().into_iter().flatten().enumerate() {
            pointers(child, &format!("{at}/{index}"), found);
        }
    }
    let form = json!({"type": "object", "required": ["f"], "properties": {
        "f": {"type": "string", "format": "binary"},
        "n": {"$ref": "#/x-n"},
    }});
    let openapi = json!({"x-n": {"type": "string", "nullable": true}, "security": [{"k": []}], "paths": {"/{a}": {"post": {
        "operationId": "a",
        "parameters": [{"name": "a", "in": "path", "style": "matrix", "schema": {"type": "array", "items": {"enum": [1]}}}],
        "requestBody": {"content": {"multipart/form-data": {"schema": form, "encoding": {"n": {"style": "form"}}}}},
    }}}});
    let request = json!({"url": {"raw": "{{a}}/:b?c=d", "query": [{"key": "c"}]}, "body": {"mode": "formdata", "formdata": [{"key": "e"}]}});
    let postman =
        json!({"auth": {"type": "apikey", "apikey": []}, "item": [{"name": "a", "request": request}]});
    let mut built = 0;
    for document in [openapi, postman] {
        let mut found = Vec::new();
        pointers(&document, "", &mut found);
        for pointer in found {
            for odd in [json!(null), json!(true), json!(-1), json!("é{#"), json!([[]]), json!({"$ref": "#"})]
            {
                let mut changed = document.clone();
                *changed.pointer_mut(&pointer).unwrap() = odd;
                built += usize::from(api(&changed).tools().is_ok());
            }
        }
    }
    assert!(built > 200, "{built}");
}

#[test]
fn a_small_document_cannot_fill_the_memory() {
    let doubling =
        |index: usize, open: &str, close: &str| format!("{open}v{:02}{close}", index + 1).repeat(2);
    let variables: Map<_, _> = (0..64)
        .map(|index| (format!("v{index:02}"), json!({"default": doubling(index, "{", "}")})))
        .collect();
    let servers = json!([{"url": "http://a/{v00}", "variables": variables}]);
    assert_eq!(names(&api(&json!({"servers": servers, "paths": {"/a": {"get": {}}}}))), ["get_a"]);

    let variable = |index| json!({"key": format!("v{index:02}"), "value": doubling(index, "{{", "}}")});
    let item = json!([{"name": "a", "request": "/a?q={{v00}}"}]);
    assert_eq!(
        names(&api(&json!({"variable": (0..64).map(variable).collect::<Value>(), "item": item}))),
        ["a"]
    );

    let reference = json!({"$ref": "#/components/schemas/Long"});
    let fields: Map<_, _> = (0..3_000).map(|index| (format!("f{index}"), reference.clone())).collect();
    let long = json!({"Long": {"type": "String", "description": "word ".repeat(100_000)}});
    let tool = only_tool(&posting(&json!({"type": "object", "properties": fields}), &long));
    assert!(tool.input_schema().to_string().len() < 5_000_000);
}
