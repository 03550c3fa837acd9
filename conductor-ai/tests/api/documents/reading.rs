//! Documents as people save them.

use std::fmt::Write;

use conductor_ai::Api;
use serde_json::json;

use super::{api, assert_refused, names, only_operation, only_tool};

const YAML: &str = "\
# The lights.
openapi: 3.0.3
servers:
  - url: http://127.0.0.1:1/v{major}
    variables: {major: {default: 2}}
x-state: &state
  type: string
  enum: [on, off, no]
paths:
  /lights:
    get:
      operationId: find_lights
      description: |
        Finds lights.
        All of them.
      parameters:
        - name: state
          in: query
          schema:
            <<: *state
            description: 'Its state: now.'
      responses:
        200: {description: Found.}
";

#[test]
fn yaml_is_read_however_it_is_saved() {
    for text in
        [YAML.to_owned(), format!("\u{feff}{}", YAML.replace('\n', "\r\n")), format!("---\n{YAML}...\n")]
    {
        let tool = only_tool(&Api::new(&text));
        assert_eq!(tool.description(), "Finds lights.\nAll of them.");
        assert_eq!(
            tool.input_schema()["properties"]["state"],
            json!({"type": "string", "enum": ["on", "off", "no"], "description": "Its state: now."})
        );
    }
    assert_eq!(names(&Api::new("{paths: {/a: {get: {}}}}")), ["get_a"]);
}

#[test]
fn what_yaml_takes_for_a_number_stays_as_written_where_text_is_meant() {
    let text = "
x-café: &codes [01234, 1.10, 1e3, 0x1F, +49, 7, True, false, 123456789012345678901234]
servers:
  - url: http://127.0.0.1:1/v{version}
    variables: {version: {default: 1.10}}
paths:
  /a:
    get:
      parameters:
        - {name: code, in: query, schema: {type: string, enum: *codes, default: 1.10}}
        - {name: zip, in: query, schema: {enum: [01234, 00501]}}
        - {name: month, in: query, schema: {type: integer, enum: [01, 12]}}
        - {name: price, in: query, schema: {type: number, minimum: 01, maximum: 1.50}}
";
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        let tool = only_tool(&Api::new(&text));
        let offered = &tool.input_schema()["properties"];
        let codes = ["01234", "1.10", "1e3", "0x1F", "+49", "7", "True", "false", "123456789012345678901234"];
        assert_eq!(
            offered["code"],
            json!({"type": "string", "enum": codes, "description": "Default: \"1.10\"."})
        );
        assert_eq!(offered["zip"]["enum"], json!(["01234", "00501"]));
        assert_eq!(offered["month"], json!({"type": "integer", "description": "One of 1, 12."}));
        assert_eq!(offered["price"], json!({"type": "number", "minimum": 1, "maximum": 1.5}));
        let kind = &conductor_ai::__runtime::tool_spec(&tool).kind;
        assert!(
            matches!(kind, conductor_ai::__runtime::ToolKind::Http(http) if http.url.ends_with("/v1.10/a"))
        );
    }
}

#[test]
fn a_faulty_document_is_refused_with_its_place() {
    assert_refused(Api::new("paths:\n  /a: [1\n  /b: 2\n"), "line 3");
    assert_refused(Api::new("{\n\"paths\": {\n"), "it is not JSON (EOF while parsing an object at line 3");
    for empty in ["", "{}", "just words", "[1]"] {
        assert_refused(Api::new(empty), "it gives no operations");
    }
    assert_refused(Api::new(&" ".repeat(33 << 20)), "it is over 33554432 bytes");
    assert_refused(Api::new(&format!("a: {}", "[".repeat(100_000))), "YAML");
    assert_refused(Api::from_file("absent.yaml"), "`absent.yaml`: ");
}

#[test]
fn aliases_cannot_expand_without_end() {
    let mut nested = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        writeln!(nested, "a{level}: &a{level} [{}]", format!("*a{}, ", level - 1).repeat(10)).unwrap();
    }
    assert_refused(Api::new(&nested), "alias");
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(10_000));
    assert_refused(Api::new(&wide), "it cannot be read as YAML");
}

#[test]
fn a_document_may_be_split_over_files() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        (
            "api/main.yaml",
            "paths:\n  /pets/{id}: {$ref: 'paths/one%20pet.yaml'}\nx-id: {name: id, in: path, schema: {type: integer}}",
        ),
        (
            "api/paths/one pet.yaml",
            "\u{feff}put:\r\n  parameters: [{$ref: '../main.yaml#/x-id'}]\r\n  requestBody:\r\n    content:\r\n      \
             application/json: {schema: {$ref: '../../shared/types.json#/Pet'}}\r\n",
        ),
        (
            "shared/types.json",
            r##"{"Pet": {"type": "object", "properties": {"name": {"$ref": "#/Pet%20name"}, "mother": {"$ref": "types.json#/Pet"}}},
                 "Pet name": {"type": "string", "maxLength": 9}}"##,
        ),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let read = || Api::from_file(folder.path().join("api/main.yaml")).base_url("http://127.0.0.1:1");
    let tool = only_tool(&read());
    let properties = &tool.input_schema()["properties"];
    assert_eq!(properties["id"]["type"], "integer");
    assert_eq!(properties["body"]["properties"]["name"], json!({"type": "string", "maxLength": 9}));
    assert_eq!(only_operation(&read()).notes(), [""; 0]);

    assert_refused(Api::new(files[0].1), "use `Api::from_file`");
    std::fs::write(folder.path().join(files[1].0), "put: [").unwrap();
    assert_refused(read(), "one pet.yaml`: it cannot be read as YAML");
}

#[test]
fn a_reference_is_followed_or_reported() {
    let parameters = json!([
        {"$ref": "#/paths/~1b~1%7Bid%7D/x-page"},
        {"$ref": "https://elsewhere.example/common.json?key=hunter2#/limit"},
        {"$ref": "#/components/parameters/gone"},
        {"name": "filter", "in": "query", "schema": {"$ref": "filter.json"}},
    ]);
    let document = api(&json!({"paths": {
        "/a": {"get": {"parameters": parameters}},
        "/b/{id}": {"x-page": {"name": "page", "in": "query", "schema": {"type": "integer"}}},
    }}));
    assert_eq!(only_tool(&document).input_schema()["properties"]["page"]["type"], "integer");
    let notes = only_operation(&document).notes().join("\n");
    for part in
        ["common.json`, which cannot be read (only a relative path", "gone`, which", "for `filter.json`"]
    {
        assert!(notes.contains(part), "{notes}");
    }
}
