//! The cases in `cases.json`, which stored runs and the server's own tasks hold us to.

use conductor_ai::__runtime::layout::Layout;
use conductor_ai::__runtime::{Headers, HttpSpec};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) fn section(name: &str) -> Value {
    let cases: Value = serde_json::from_str(include_str!("cases.json")).unwrap();
    cases[name].clone()
}

pub(crate) fn list(cases: &Value) -> &[Value] {
    cases.as_array().filter(|cases| !cases.is_empty()).expect("a list of cases")
}

pub(crate) fn text<'a>(case: &'a Value, field: &str) -> &'a str {
    case[field].as_str().unwrap_or_else(|| panic!("no `{field}` in {case}"))
}

/// The tool of one of the `urls`.
pub(crate) fn http_of(case: &Value) -> HttpSpec {
    fn setting<T: DeserializeOwned + Default>(case: &Value, name: &str) -> T {
        case.get(name).map(|setting| T::deserialize(setting).unwrap()).unwrap_or_default()
    }
    let (names, styles, defaults) =
        (setting(case, "names"), setting(case, "styles"), setting(case, "defaults"));
    HttpSpec {
        method: text(case, "method").to_owned(),
        url: text(case, "url").to_owned(),
        headers: Headers::default(),
        query: setting(case, "query"),
        hosted: true,
        body: None,
        layout: Box::new(Layout { names, styles, defaults, ..Layout::default() }),
    }
}
