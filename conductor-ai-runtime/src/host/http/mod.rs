//! An HTTP tool that our worker runs.

mod body;
mod fixed;
mod pairs;

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use conductor_ai::__runtime::layout::BodyFormat;
use conductor_ai::__runtime::{Headers, HttpSpec, SetupFault};
use conductor_ai::ToolError;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{StatusCode, Url};
use serde_json::{Map, Value, json};

use self::body::Body;
use self::pairs::{encoded, encoded_pairs};
pub(crate) use self::pairs::{pairs, single};
use super::Secrets;
use crate::client::http_client;
use crate::lock;
use crate::protocol::limits::MAX_RESULT_BYTES;

/// One for each origin, made on first use. None is the client for Conductor, whose settings are for that server alone.
#[derive(Default)]
pub(super) struct Client(Mutex<HashMap<String, reqwest::Client>>);

impl Client {
    pub async fn send(
        &self,
        http: &HttpSpec,
        arguments: Value,
        secrets: &Secrets,
    ) -> Result<Value, ToolError> {
        let mut left = if let Value::Object(arguments) = arguments { arguments } else { Map::new() };
        fixed::check_untouched(http, &left)?;
        left.extend(filled(&http.layout.fixed, secrets).map(|(name, value)| (name.to_owned(), value.into())));
        let mut headers = headers(&http.headers, secrets)?;
        headers.extend(offered_headers(http, &mut left)?);
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        let url = url(http, &mut left)?;
        let client = match lock(&self.0).entry(url.origin().ascii_serialization()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(free) => free.insert(http_client(&url)?).clone(),
        };
        let mut request = client.request(http.method.parse()?, url);
        let body = body(http, left, secrets)?;
        if http.has_body() && body.as_ref().is_none_or(|body| body.bytes.is_empty()) {
            // Without it, some servers answer 411.
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        if let Some(Body { bytes, media_type }) = body {
            headers.insert(CONTENT_TYPE, media_type.parse()?);
            request = request.body(bytes);
        }
        let mut response = request.headers(headers).send().await.map_err(reqwest::Error::without_url)?;

        let (status, mut bytes) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            bytes.extend(chunk);
            if bytes.len() > MAX_RESULT_BYTES {
                return Err(ToolError::terminal(format!(
                    "The reply is over the limit of {MAX_RESULT_BYTES} bytes. Ask for less at a time."
                )));
            }
        }
        let mut whole = http::Response::new(bytes);
        whole.headers_mut().clone_from(response.headers());
        let text = reqwest::Response::from(whole).text().await?;
        if status.is_success() {
            let body =
                serde_json::from_str(&text).unwrap_or_else(|_| json!((!text.is_empty()).then_some(&text)));
            return Ok(json!({"status": status.as_u16(), "body": body}));
        }
        let message = format!("{status}: {text}");
        let may_pass = status.is_server_error()
            || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
        Err(if may_pass { message.into() } else { ToolError::terminal(message) })
    }
}

/// Takes the arguments that go in the URL out of `left`.
fn url(http: &HttpSpec, left: &mut Map<String, Value>) -> Result<Url, ToolError> {
    let layout = &http.layout;
    let mut url = http.url.clone();
    for slot in http.slots() {
        let style = layout.styles.get(slot).copied();
        let Some(value) = left.remove(slot).map(|value| single(&value, style)) else { continue };
        url = url.replace(&format!("{{{slot}}}"), &encoded(&value, style));
        // However they are encoded, these would lead to another path.
        if matches!(value.as_str(), "" | "." | "..") {
            return Err(ToolError::terminal(format!(
                "Invalid arguments: `{slot}` cannot be {value:?} in a URL."
            )));
        }
    }
    let given = left.keys().filter(|name| !http.has_body() || http.query.contains(*name));
    for name in given.chain(layout.defaults.keys()).cloned().collect::<BTreeSet<_>>() {
        let value = left.remove(&name).filter(|value| !value.is_null());
        let value = value.unwrap_or_else(|| json!(layout.defaults.get(&name)));
        for pair in encoded_pairs(layout.name_in_query(&name), &value, layout.styles.get(&name).copied()) {
            url = format!("{url}{}{pair}", if url.contains('?') { '&' } else { '?' });
        }
    }
    Url::parse(&url).map_err(|error| ToolError::terminal(format!("the tool's URL is invalid: {error}")))
}

/// Takes the arguments that are headers out of `left`.
fn offered_headers(http: &HttpSpec, left: &mut Map<String, Value>) -> Result<HeaderMap, ToolError> {
    let mut headers = HeaderMap::new();
    for (argument, name) in &http.layout.headers {
        let Some(value) = left.remove(argument).filter(|value| !value.is_null()) else { continue };
        let value = single(&value, http.layout.styles.get(argument).copied()).parse().map_err(|_| {
            ToolError::terminal(format!(
                "Invalid arguments: `{argument}` is a header, and must be one line of text."
            ))
        })?;
        headers.insert(name.parse::<HeaderName>()?, value);
    }
    Ok(headers)
}

/// From the arguments that are `left`.
fn body(http: &HttpSpec, mut left: Map<String, Value>, secrets: &Secrets) -> Result<Option<Body>, ToolError> {
    let format = http.layout.body.as_ref().unwrap_or(&BodyFormat::Json);
    let given = match &http.body {
        Some(name) => left.remove(name).filter(|value| !value.is_null()),
        None => Some(left.into()),
    };
    let Some(mut value) = given.or(format.is_form().then(|| json!({}))).filter(|_| http.has_body()) else {
        return Ok(None);
    };
    if let Value::Object(fields) = &mut value {
        fields.extend(
            filled(&http.layout.fixed_fields, secrets).map(|(name, value)| (name.to_owned(), value.into())),
        );
    }
    let declared = filled(&http.headers, secrets).find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    body::write(&value, format, declared.as_ref().map(|(_, media_type)| media_type.as_str())).map(Some)
}

fn filled<'a>(values: &'a Headers, secrets: &'a Secrets) -> impl Iterator<Item = (&'a str, String)> {
    values
        .filled(|name| secrets.get(name).map(|secret| secret.expose().trim().to_owned()).unwrap_or_default())
}

pub(super) fn headers(headers: &Headers, secrets: &Secrets) -> Result<HeaderMap, ToolError> {
    let header = |(name, value): (&str, String)| {
        let unfit = |_| {
            SetupFault::new(format!("a secret in the header `{name}` holds characters that no header may"))
        };
        let mut value = HeaderValue::from_str(&value).map_err(unfit)?;
        value.set_sensitive(true);
        Ok((name.parse::<HeaderName>()?, value))
    };
    filled(headers, secrets).map(header).collect()
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode_str;

    use super::*;
    use crate::protocol::cases::{http_of, list, section};

    #[test]
    fn a_url_has_its_arguments_in_their_styles() {
        for case in list(&section("urls")) {
            let url = url(&http_of(case), &mut case["arguments"].as_object().unwrap().clone()).ok();
            let decoded = url.as_ref().map(|url| percent_decode_str(url.as_str()).decode_utf8_lossy());
            assert_eq!(decoded.as_deref(), case["requested"].as_str());
        }
    }
}
