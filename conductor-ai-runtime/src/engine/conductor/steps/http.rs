//! A request that the server's HTTP task makes.

use std::collections::BTreeMap;

use conductor_ai::__runtime::{Headers, HttpSpec};
use conductor_ai::ToolError;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::remote::Remote;
use crate::engine::conductor::errand::Errand;
use crate::engine::conductor::root::object;
use crate::host::{pairs, single};
use crate::machine::text_of;
use crate::protocol::sealed::guarded;

const TIMEOUT_MILLISECONDS: u32 = 30_000;

/// With references that the server fills in. Its client sends a request again that meets some statuses, so each
/// has the call's `key` too.
pub(super) fn headers_of(headers: &Headers, key: Option<String>) -> BTreeMap<String, String> {
    let filled = headers.filled(|name| format!("${{workflow.secrets.{name}}}"));
    let mut headers: BTreeMap<_, _> = filled.map(|(name, value)| (name.to_owned(), value)).collect();
    let has_key = headers.keys().any(|name| name.eq_ignore_ascii_case("idempotency-key"));
    headers.extend(key.filter(|_| !has_key).map(|key| ("Idempotency-Key".to_owned(), key)));
    headers
}

pub(super) fn errand(name: &str, mut request: Value) -> Errand {
    (request["connectionTimeOut"], request["readTimeOut"]) =
        (TIMEOUT_MILLISECONDS.into(), TIMEOUT_MILLISECONDS.into());
    Errand::of_type("HTTP", name, json!({"http_request": request}))
}

pub(super) async fn send(
    remote: &Remote,
    name: &str,
    http: &HttpSpec,
    arguments: Value,
) -> Result<Value, ToolError> {
    let mut left = object(arguments);
    let (uri, changes_nothing) = (url(http, &mut left)?, ["GET", "HEAD"].contains(&&*http.method));
    let mut headers = headers_of(&http.headers, (!changes_nothing).then(|| remote.key()));
    let mut take = |wanted: &str| {
        let name = headers.keys().find(|name| name.eq_ignore_ascii_case(wanted))?.clone();
        headers.remove(&name)
    };
    let [accept, content_type] =
        ["accept", "content-type"].map(|name| take(name).unwrap_or("application/json".to_owned()));
    let body = http.body.as_ref().map_or_else(|| left.clone().into(), |name| json!(left.get(name)));
    let request = json!({
        "uri": uri,
        "method": http.method,
        "headers": headers,
        "accept": accept.split(',').collect::<Vec<_>>(),
        "contentType": content_type,
        "body": http.has_body().then(|| guarded(body)),
    });
    result_of(&remote.run("call", &errand(name, request)).await?.completed()?["response"])
}

/// Takes the arguments that go in the URL out of `left`. The task encodes its URL once, so they go in as they are.
fn url(http: &HttpSpec, left: &mut Map<String, Value>) -> Result<String, ToolError> {
    let (layout, mut url) = (&http.layout, percent_decode_str(&http.url).decode_utf8_lossy().into_owned());
    for slot in http.slots() {
        let Some(value) = left.remove(slot).map(|value| single(&value, layout.styles.get(slot).copied()))
        else {
            continue;
        };
        let is_escape =
            |rest: &str| rest.get(..2).is_some_and(|digits| digits.chars().all(|c| c.is_ascii_hexdigit()));
        let is_misread = |(index, c): &(usize, char)| {
            "/\\?#;{}".contains(*c) || c.is_control() || (*c == '%' && !is_escape(&value[index + 1..]))
        };
        let misread = value.char_indices().find(is_misread).map(|(_, c)| c.to_string());
        if let Some(found) = misread.or(matches!(&*value, "" | "." | "..").then(|| value.clone())) {
            return Err(unsendable(slot, &found));
        }
        url = url.replace(&format!("{{{slot}}}"), &value);
    }
    for (name, value) in &layout.defaults {
        if left.get(name).is_none_or(Value::is_null) {
            left.insert(name.clone(), value.clone().into());
        }
    }
    let mut in_query: Vec<String> =
        left.keys().filter(|name| !http.has_body() || http.query.contains(*name)).cloned().collect();
    in_query.sort();
    for name in in_query {
        let value = left.remove(&name).unwrap_or_default();
        for (key, item) in pairs(layout.name_in_query(&name), &value, layout.styles.get(&name).copied()) {
            let item = text_of(&item);
            if let Some(found) = key
                .matches(['&', '#', '+', '=', '{', '}'])
                .chain(item.matches(['&', '#', '+', '{', '}']))
                .next()
            {
                return Err(unsendable(&name, found));
            }
            url = format!("{url}{}{key}={item}", if url.contains('?') { '&' } else { '?' });
        }
    }
    Ok(url)
}

fn unsendable(name: &str, found: &str) -> ToolError {
    ToolError::terminal(format!(
        "Invalid arguments: `{name}` cannot be sent in the URL, since it holds {}.",
        json!(found)
    ))
}

/// Of plain text that begins like JSON, such as "9 to 5", the server keeps only that beginning.
fn result_of(response: &Value) -> Result<Value, ToolError> {
    let header = |wanted: &str| {
        let mut headers = response["headers"].as_object().into_iter().flatten();
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).and_then(|(_, values)| values[0].as_str())
    };
    let kind = header("content-type").unwrap_or_default().to_lowercase();
    let is_json = kind.contains("json");
    let mended = (!is_json && !kind.contains("charset")).then(|| as_utf8(&response["body"])).flatten();
    let body = mended.as_ref().unwrap_or(&response["body"]);
    let length = header("content-length").and_then(|length| length.parse::<usize>().ok());
    if !is_json
        && (body.is_string() || body.is_number())
        && length > Some(text_of(body).len() + "\"\"\r\n".len())
    {
        return Err(ToolError::terminal(
            "The request was made, but the server cannot pass its reply on intact.",
        ));
    }
    // The server reads a body that is only a number as a float.
    let whole = body.as_f64().and_then(|number| number.to_string().parse::<i64>().ok());
    // After a BOM, it takes JSON for text.
    let unmarked = body.as_str().and_then(|text| text.strip_prefix('\u{FEFF}'));
    let unmarked = unmarked.map(|text| serde_json::from_str(text).unwrap_or_else(|_| json!(text)));
    let body = whole.map(Value::from).or(unmarked).unwrap_or_else(|| body.clone());
    Ok(json!({"status": response["statusCode"], "body": body}))
}

/// The server reads text that names no charset as Latin-1, where our own worker reads UTF-8.
fn as_utf8(body: &Value) -> Option<Value> {
    let text = Some(body.to_string()).filter(|text| !text.is_ascii())?;
    let bytes: Option<Vec<u8>> = text.chars().map(|c| u8::try_from(c).ok()).collect();
    serde_json::from_slice(&bytes?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::cases::{http_of, list, section};

    #[test]
    fn a_url_is_the_one_that_our_own_worker_requests_or_is_refused() {
        for case in list(&section("urls")) {
            let url = url(&http_of(case), &mut object(case["arguments"].clone())).ok();
            assert_eq!(url.as_deref(), case["requested"].as_str(), "{case}");
        }
    }
}
