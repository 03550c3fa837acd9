use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

fn check(tools: &[ToolDef], path: &Path, update: bool, in_ci: bool) -> Result<(), SchemaError> {
    super::check(&tools.to_vec().into_checked(), path, update, in_ci)
}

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
        (
            with(json!({"items": text()})),
            with(json!({"items": text(), "uniqueItems": true})),
            "a smaller range",
        ),
        (
            with(json!({"propertyNames": {"maxLength": 2}})),
            with(json!({"propertyNames": {"maxLength": 1}})),
            "`p.<key>` took",
        ),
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

    fs::write(&path, FORMAT_1.replace("\"format\": 1", "\"format\": 3")).unwrap();
    assert!(check(&tools, &path, true, false).unwrap_err().to_string().contains("update conductor-ai"));
}

#[test]
fn a_lost_approval_is_breaking_and_a_file_of_format_1_says_nothing_of_it() {
    let never = with(json!({"type": "string"}));
    let sometimes = never.clone().with_approval_when(async |_: Value, _| Ok(true));
    let always = never.clone().with_approval_required();
    for (more, less, what) in [
        (&always, &never, "all of its calls needed approval, and now none do"),
        (&always, &sometimes, "all of its calls needed approval, and now some do"),
        (&sometimes, &never, "some of its calls needed approval, and now none do"),
    ] {
        assert_eq!(
            changed(more.clone(), std::slice::from_ref(less)).breaking_changes(),
            [format!("tool `t`: {what}")]
        );
        let gained = changed(less.clone(), std::slice::from_ref(more));
        assert_eq!((gained.breaking_changes().len(), gained.safe_changes().len()), (0, 1));
    }

    let ((_directory, path), always) = (saved(&[]), [always]);
    fs::write(&path, FORMAT_1).unwrap();
    check(&always, &path, false, true).unwrap();
    check(&always, &path, true, false).unwrap();
    assert_eq!(check(&[never], &path, false, true).unwrap_err().breaking_changes().len(), 1);
}

#[test]
fn the_type_of_an_answer_is_compared_at_any_depth() {
    let clerk = || Agent::builder("clerk").model("openai/m");
    let of = |clerk: crate::AgentBuilder| {
        let boss = Agent::builder("boss").model("openai/m").tool(ToolDef::agent(&clerk.build().unwrap()));
        (&boss.build().unwrap()).into_checked()
    };
    let (_directory, path) = saved(&[]);
    super::check(&of(clerk().answer_type::<u16>()), &path, true, false).unwrap();
    super::check(&of(clerk().answer_type::<u16>()), &path, false, true).unwrap();

    let changes = |clerk| super::check(&of(clerk), &path, false, true).unwrap_err();
    assert!(
        changes(clerk().answer_type::<bool>()).breaking_changes()[0]
            .starts_with("agent `clerk`: `answer` took")
    );
    assert_eq!(changes(clerk()).breaking_changes(), ["agent `clerk`: its answer no longer has a type"]);
    assert!(changes(clerk().answer_type::<u32>()).breaking_changes().is_empty());
}
