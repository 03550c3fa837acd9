//! Keeps the values of `Api::parameter` from being replaced by the model.

use conductor_ai::__runtime::HttpSpec;
use conductor_ai::__runtime::layout::BodyFormat;
use conductor_ai::ToolError;
use serde_json::{Map, Value};

use super::pairs::pairs;

/// An object's keys may become names in a query or a form. Many servers read the two as one, in any letter case.
pub(super) fn check_untouched(http: &HttpSpec, arguments: &Map<String, Value>) -> Result<(), ToolError> {
    let layout = &http.layout;
    let in_query = arguments.iter().filter(|(name, _)| http.query.contains(*name));
    let mut given: Vec<_> = in_query
        .flat_map(|(name, value)| pairs(layout.name_in_query(name), value, layout.styles.get(name).copied()))
        .collect();
    if let Some(BodyFormat::Form(styles) | BodyFormat::Multipart(styles)) = &layout.body {
        let form = http.body.as_ref().and_then(|name| arguments.get(name)?.as_object());
        let fields = form.into_iter().flatten();
        given.extend(fields.flat_map(|(name, value)| pairs(name, value, styles.get(name).copied())));
    }
    let is_given = |fixed: &&str| {
        let fixed = fixed.to_lowercase();
        given.iter().any(|(name, _)| {
            let name = name.trim().to_lowercase();
            name.strip_prefix(&fixed).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
        })
    };
    let in_url = layout.fixed.names().map(|name| layout.name_in_query(name));
    in_url.chain(layout.fixed_fields.names()).find(is_given).map_or(Ok(()), |name| {
        Err(ToolError::terminal(format!("Invalid arguments: `{name}` is set for you; leave it out.")))
    })
}
