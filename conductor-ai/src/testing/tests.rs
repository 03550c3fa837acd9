use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

fn tool(properties: Value, required: &[&str]) -> ToolDef {
    let mut schema = json!({"type": "object", "required": required});
    schema["properties"] = properties;
    ToolDef::external("t", "Do.").with_input_schema(schema)
}

fn with(property: Value) -> ToolDef {
    tool(Value::Object([("p".to_owned(), property)].into_iter().collect()), &[])
}

fn saved(tools: &[ToolDef]) -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new/tools.json");
    check(tools, &path, false, false).unwrap();
    (directory, path)
}

fn changed(old: ToolDef, new: &[ToolDef]) -> SchemaError {
    let (_directory, path) = saved(&[old]);
    check(new, &path, false, false).unwrap_err()
}

#[test]
fn breaking_changes_are_named() {
    let text = || json!({"type": "string"});
    for (old, new, what) in [
        (with(text()), tool(json!({"p": text(), "q": text()}), &["q"]), "`q` is new and required"),
        (with(text()), tool(json!({"p": text()}), &["p"]), "`p` is now required"),
        (with(text()), tool(json!({}), &[]), "`p` was removed"),
        (
            with(json!({"type": "number"})),
            with(json!({"type": "integer"})),
            "`p` took a number and now takes an integer",
        ),
        (with(json!({"enum": ["a", "b"]})), with(json!({"enum": ["a"]})), r#"now takes one of "a""#),
        (with(json!({"items": text()})), with(json!({"items": {"maxLength": 3}})), "`p[]` took a string"),
        (
            with(json!({"type": "integer", "format": "int64"})),
            with(json!({"type": "integer", "format": "int32"})),
            "a smaller range",
        ),
        (with(json!({"anyOf": [text(), {"type": "boolean"}]})), with(text()), "now takes a string"),
        (with(text()), with(text()).with_credentials(["KEY"]), "the new credential `KEY`"),
    ] {
        let error = changed(old, &[new]);
        assert!(matches!(error.breaking_changes(), [only] if only.contains(what)), "{what}: {error}");
    }
    assert_eq!(changed(with(text()), &[]).breaking_changes(), ["tool `t`: it was removed"]);
}

#[test]
fn safe_changes_are_told_apart() {
    let tree = |doc: &str| with(json!({"description": doc, "items": {"$ref": "#/properties/p"}}));
    for (old, new, what) in [
        (tool(json!({}), &[]), with(json!({"type": "string"})), "`p` is new and optional"),
        (with(json!({"enum": ["a"]})), with(json!({"enum": ["a", "b"]})), r#"now takes one of "a", "b""#),
        (with(json!({"maximum": 1})), with(json!({"maximum": 2})), "at most 2"),
        (tree("Old."), tree("New."), "description"),
        (with(json!({})), with(json!({})).with_description("Act."), "its description was"),
    ] {
        let error = changed(old, &[new]);
        assert!(error.breaking_changes().is_empty(), "{error}");
        assert!(matches!(error.safe_changes(), [only] if only.contains(what)), "{what}: {error}");
    }
}

#[test]
fn a_broken_rule_names_the_tool_the_path_and_the_rule() {
    let deep = (0..10).fold(json!({"type": "string"}), |items, _| json!({"type": "array", "items": items}));
    let error = check(&[with(deep)], Path::new("unused"), false, true).unwrap_err().to_string();
    assert!(
        error.contains("tool `t` at `#/properties/p/items")
            && error.contains("OpenAI takes at most 10 levels"),
        "{error}"
    );
    let error = check(&[with(json!({"type": "string", "examples": 1}))], Path::new("unused"), false, true)
        .unwrap_err();
    assert!(error.to_string().contains("at `#/properties/p/examples`: not valid JSON Schema"), "{error}");
}

#[test]
fn a_missing_file_fails_in_ci_and_only_an_update_rewrites_one() {
    let (old, new) = ([with(json!({"type": "string"}))], [with(json!({"type": "boolean"}))]);
    let (directory, path) = saved(&old);
    let missing = directory.path().join("missing.json");
    assert!(
        check(&old, &missing, false, true).unwrap_err().to_string().contains(UPDATE) && !missing.exists()
    );

    assert!(check(&new, &path, false, false).is_err() && check(&old, &path, false, true).is_ok());
    check(&new, &path, true, true).unwrap();
    assert!(check(&new, &path, false, true).is_ok() && check(&old, &path, false, true).is_err());
}

/// A file of format 1, which every later version must read.
const FORMAT_1: &str = r#"{
  "format": 1,
  "tools": {
    "t": {
      "description": "Do.",
      "credentials": [],
      "offered": {"properties": {"p": {"type": "string"}}, "type": "object"},
      "accepts": {"properties": {"p": {"type": "string"}}, "required": [], "type": "object"}
    }
  }
}"#;

#[test]
fn a_file_reads_the_same_however_it_was_saved_and_a_corrupt_one_names_its_line() {
    let tools = [with(json!({"type": "string"}))];
    let (_directory, path) = saved(&tools);
    for text in [FORMAT_1.to_owned(), format!("\u{feff}{}\r\n", FORMAT_1.replace('\n', "\r\n"))] {
        fs::write(&path, text).unwrap();
        check(&tools, &path, false, true).unwrap();
    }
    fs::write(&path, FORMAT_1.replace("\"t\": {", "<<<<<<< HEAD")).unwrap();
    let error = check(&tools, &path, false, true).unwrap_err().to_string();
    assert!(error.contains("tools.json` is corrupt") && error.contains("line 4"), "{error}");

    fs::write(&path, FORMAT_1.replace("\"format\": 1", "\"format\": 2")).unwrap();
    assert!(check(&tools, &path, true, false).unwrap_err().to_string().contains("update conductor-ai"));
}
