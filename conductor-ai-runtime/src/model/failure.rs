//! A provider's failure as a `ModelError`.

use std::time::{Duration, SystemTime};

use conductor_ai::{ModelError, ModelErrorKind};
use genai::Error;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::frames::Notes;

/// Without an `error`, the stream has ended too soon.
pub(super) fn explain(error: Option<&Error>, notes: &Notes) -> ModelError {
    if let Some(error) = &notes.error {
        return from_event(error);
    }
    match error {
        Some(Error::WebStream { error, .. }) => match error.downcast_ref() {
            Some(Error::HttpError { status, body, headers, .. }) => {
                from_response(status.as_u16(), body, headers)
            }
            _ => from_transport(&**error),
        },
        _ if notes.frames > 0 && !notes.has_json => ModelError::new(
            ModelErrorKind::Other,
            "the reply is not a stream of this provider's API; check the base URL",
        ),
        None | Some(Error::StreamParse { .. }) => {
            ModelError::new(ModelErrorKind::Connection, "the reply broke off")
        }
        Some(other) => ModelError::new(ModelErrorKind::Other, other.to_string()),
    }
}

/// The outer errors name the URL, which may hold a key.
fn from_transport(error: &(dyn std::error::Error + 'static)) -> ModelError {
    let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    let cause = cause.map_or_else(|| "no answer".to_owned(), ToString::to_string);
    if error.downcast_ref().is_some_and(reqwest::Error::is_builder) {
        return ModelError::new(
            ModelErrorKind::BadRequest,
            format!("the request cannot be made ({cause}); check the key"),
        );
    }
    ModelError::new(ModelErrorKind::Connection, format!("the connection failed ({cause})"))
}

fn from_response(status: u16, body: &str, headers: &HeaderMap) -> ModelError {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini puts its error in a list.
    let details = json.get(0).unwrap_or(&json).get("error").unwrap_or(&json);
    let words = message_in(details).unwrap_or(body.trim());
    let error = ModelError::from_status(status, body).with_message(format!("status {status}: {words}"));
    retry_after(headers, details).into_iter().fold(error, ModelError::with_retry_after)
}

/// An error in the middle of a stream, which has begun with the status 200.
fn from_event(details: &Value) -> ModelError {
    let (text, code) =
        (details.to_string(), details["code"].as_u64().and_then(|code| u16::try_from(code).ok()));
    let like = code.filter(|code| (400..600).contains(code)).unwrap_or(match () {
        () if text.contains("rate_limit") || text.contains("insufficient_quota") => 429,
        () if text.contains("invalid_") || text.contains("context_length") => 400,
        () => 500,
    });
    ModelError::new(ModelError::from_status(like, &text).kind(), message_in(details).unwrap_or(&text))
}

fn message_in(details: &Value) -> Option<&str> {
    details["message"].as_str().or(details.as_str())
}

fn retry_after(headers: &HeaderMap, details: &Value) -> Option<Duration> {
    let seconds = |text: &str| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
    let until = |text: &str| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    let geminis = || {
        let delay = details["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
        seconds(delay.strip_suffix('s')?)
    };
    let header = headers.get(reqwest::header::RETRY_AFTER).and_then(|value| value.to_str().ok());
    header.and_then(|text| seconds(text).or_else(|| until(text))).or_else(geminis)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pause(header: Option<&str>, body: &Value) -> Option<u64> {
        let headers =
            header.iter().map(|value| (reqwest::header::RETRY_AFTER, value.parse().unwrap())).collect();
        from_response(429, &body.to_string(), &headers).retry_after().map(|pause| pause.as_secs())
    }

    #[test]
    fn a_pause_is_read_in_each_form_that_providers_write() {
        let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
        assert!(matches!(pause(Some(&in_an_hour), &Value::Null), Some(3500..=3600)));
        assert_eq!(
            ["7", "2.5", "-1", "1e99", "soon"].map(|text| pause(Some(text), &Value::Null)),
            [Some(7), Some(2), None, None, None]
        );
        assert_eq!(pause(None, &json!([{"error": {"details": [{}, {"retryDelay": "31s"}]}}])), Some(31));
    }

    #[test]
    fn an_error_in_a_stream_has_the_kind_of_its_status() {
        for (details, kind) in [
            (json!({"type": "overloaded_error", "message": "Overloaded"}), ModelErrorKind::Unavailable),
            (json!({"code": "rate_limit_exceeded"}), ModelErrorKind::RateLimited),
            (json!({"code": "insufficient_quota"}), ModelErrorKind::OutOfCredit),
            (json!({"code": "context_length_exceeded"}), ModelErrorKind::ContextTooLong),
            (json!({"code": 403}), ModelErrorKind::Unauthorized),
            (json!("the runner has stopped"), ModelErrorKind::Unavailable),
        ] {
            assert_eq!(from_event(&details).kind(), kind, "{details}");
        }
    }
}
