//! Keeps the values of `Api::parameter` from the model, which may neither replace nor read them.

use conductor_ai::__runtime::HttpSpec;
use conductor_ai::__runtime::layout::{BodyFormat, Layout};
use conductor_ai::ToolError;
use serde_json::{Map, Value};

use super::pairs::{encoded, pairs};
use crate::host::Secrets;
use crate::host::context::masked;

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

/// Replies often repeat the request's URL, as in a link to the next page.
pub(super) fn without_secrets(reply: String, layout: &Layout, secrets: &Secrets) -> String {
    let used = layout.fixed.credentials().chain(layout.fixed_fields.credentials());
    let forms: Vec<_> = used
        .filter_map(|name| secrets.get_key_value(name))
        .flat_map(|(name, secret)| {
            let secret = secret.expose().trim();
            [(name, secret.to_owned()), (name, encoded(secret, None))]
        })
        .collect();
    masked(reply, forms.iter().map(|(name, form)| (*name, form.as_str())))
}

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::{ToolKind, tool_spec};
    use conductor_ai::{Api, Secret};

    use super::*;

    #[test]
    fn a_key_is_masked_as_it_is_and_as_a_url_has_it() {
        let document = r#"{"paths": {"/a": {"get": {"parameters": [{"name": "key", "in": "query"}]}}}}"#;
        let tools = Api::new(document).base_url("http://a").parameter("key", "${KEY}").tools().unwrap();
        let ToolKind::Http(http) = &tool_spec(&tools[0]).kind else { panic!() };
        let secrets = Secrets::from([("KEY".to_owned(), Secret::new("ab+c="))]);
        let reply = "ab+c= /a?key=ab%2Bc%3D".to_owned();
        assert_eq!(without_secrets(reply, &http.layout, &secrets), "[KEY] /a?key=[KEY]");
    }
}
