//! The cases on which Rust and the scripts must agree. `workflow/scripts/test/cases.test.js` runs
//! the scripts on them, and each Rust module has a test named `.._as_the_scripts_do`.

use serde_json::Value;

pub(crate) fn section(name: &str) -> Value {
    let cases: Value = serde_json::from_str(include_str!("../workflow/scripts/cases.json")).unwrap();
    cases[name].clone()
}

pub(crate) fn list(cases: &Value) -> &[Value] {
    cases.as_array().filter(|cases| !cases.is_empty()).expect("a list of cases")
}

pub(crate) fn text<'a>(case: &'a Value, field: &str) -> &'a str {
    case[field].as_str().unwrap_or_else(|| panic!("no `{field}` in {case}"))
}
