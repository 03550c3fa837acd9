//! An HTTP tool that our worker runs.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use conductor_ai::__runtime::{Headers, HttpSpec};
use conductor_ai::ToolError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue};
use reqwest::{StatusCode, Url};
use serde_json::{Map, Value, json};

use super::Secrets;
use crate::client::http_client;
use crate::protocol::limits::MAX_RESULT_BYTES;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Made on first use. It is not the client for Conductor, whose settings are for that server alone.
#[derive(Default)]
pub(super) struct Client(OnceLock<reqwest::Client>);

impl Client {
    pub async fn send(
        &self,
        http: &HttpSpec,
        arguments: Value,
        secrets: &Secrets,
    ) -> Result<Value, ToolError> {
        let mut left = if let Value::Object(arguments) = arguments { arguments } else { Map::new() };
        left.retain(|name, value| !value.is_null() || (http.has_body() && !http.query.contains(name)));
        let url = url(http, &mut left)?;
        let client = match self.0.get() {
            Some(client) => client.clone(),
            None => http_client(&url).inspect(|client| drop(self.0.set(client.clone())))?,
        };
        let mut headers = headers(&http.headers, secrets)?;
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        let request = client.request(http.method.parse()?, url).headers(headers);
        let body = http
            .body
            .as_ref()
            .map_or_else(|| Some(json!(left)), |name| left.get(name).cloned())
            .filter(|_| http.has_body());
        let mut response = body
            .iter()
            .fold(request, reqwest::RequestBuilder::json)
            .send()
            .await
            .map_err(reqwest::Error::without_url)?;

        let (status, mut bytes) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            bytes.extend(chunk);
            if bytes.len() > MAX_RESULT_BYTES {
                return Err(ToolError::terminal(format!(
                    "The reply is over the limit of {MAX_RESULT_BYTES} bytes. Ask for less at a time."
                )));
            }
        }
        let text = String::from_utf8_lossy(&bytes);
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
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let encoded = |text: &str| utf8_percent_encode(text, ENCODED).to_string();
    let mut url = http.url.clone();
    for slot in http.slots() {
        let Some(value) = left.remove(slot).as_ref().map(as_text) else { continue };
        // However they are encoded, these would lead to another path.
        if matches!(value.as_str(), "" | "." | "..") {
            return Err(ToolError::terminal(format!(
                "Invalid arguments: `{slot}` cannot be {value:?} in a URL."
            )));
        }
        url = url.replace(&format!("{{{slot}}}"), &encoded(&value));
    }
    let names: BTreeSet<String> =
        left.keys().filter(|name| !http.has_body() || http.query.contains(*name)).cloned().collect();
    for (name, value) in names.iter().filter_map(|name| left.remove_entry(name)) {
        for item in value
            .as_array()
            .map_or(std::slice::from_ref(&value), Vec::as_slice)
            .iter()
            .filter(|item| !item.is_null())
        {
            url = format!(
                "{url}{}{}={}",
                if url.contains('?') { '&' } else { '?' },
                encoded(&name),
                encoded(&as_text(item))
            );
        }
    }
    Url::parse(&url).map_err(|error| ToolError::terminal(format!("the tool's URL is invalid: {error}")))
}

pub(super) fn headers(headers: &Headers, secrets: &Secrets) -> Result<HeaderMap, ToolError> {
    let filled = headers
        .filled(|name| secrets.get(name).map(|secret| secret.expose().trim().to_owned()).unwrap_or_default());
    let header = |(name, value): (&str, String)| {
        let unfit = |_| {
            ToolError::terminal(format!(
                "a secret in the header `{name}` holds characters that no header may"
            ))
        };
        let mut value = HeaderValue::from_str(&value).map_err(unfit)?;
        value.set_sensitive(true);
        Ok((name.parse::<HeaderName>()?, value))
    };
    filled.map(header).collect()
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode_str;

    use super::*;
    use crate::protocol::cases::{list, section, text};

    #[test]
    fn we_fill_in_urls_as_the_scripts_do() {
        for case in list(&section("urls")) {
            let http = HttpSpec {
                method: text(case, "method").to_owned(),
                url: text(case, "url").to_owned(),
                headers: Headers::default(),
                query: serde_json::from_value(case["query"].clone()).unwrap(),
                hosted: true,
                body: None,
            };
            let url = url(&http, &mut case["arguments"].as_object().unwrap().clone()).ok();
            // The scripts leave the encoding to the server's task.
            let decoded = url.as_ref().map(|url| percent_decode_str(url.as_str()).decode_utf8_lossy());
            assert_eq!(decoded.as_deref(), case["requested"].as_str());
        }
    }
}
