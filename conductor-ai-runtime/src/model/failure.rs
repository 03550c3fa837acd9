//! A provider's failure, and what may follow it.

use std::time::{Duration, SystemTime};

use conductor_ai::{ModelError, ModelErrorKind, TokenUsage};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// Openai's word for an agent that it has stopped. It forbids going on by any other way.
const MISALIGNED: &str = "misalignment_policy_violation";

/// How one attempt has failed.
#[derive(Debug)]
pub(crate) struct Failure {
    pub error: ModelError,
    pub sequel: Sequel,
    /// What it has cost all the same.
    pub usage: TokenUsage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sequel {
    /// The same request may succeed later.
    Retry,
    /// The model has garbled its reply. Each further try is paid for.
    RetryBriefly,
    /// Only another model may help.
    Fallback,
    End,
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        let sequel = if error.kind().is_retryable() { Sequel::Retry } else { Sequel::Fallback };
        Self { error, sequel, usage: TokenUsage::default() }
    }
}

impl Failure {
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        ModelError::new(kind, message).into()
    }

    /// Whether any other request to the model would fail too, for now.
    pub fn is_outage(&self) -> bool {
        let kind = self.error.kind();
        let is_of_account = matches!(kind, ModelErrorKind::OutOfCredit | ModelErrorKind::Unauthorized);
        self.sequel == Sequel::Retry
            || (self.sequel == Sequel::Fallback && (kind.is_retryable() || is_of_account))
    }

    pub(super) fn broken_off() -> Self {
        Self::new(ModelErrorKind::Connection, "the reply broke off")
    }

    /// The outer errors name the URL, which may hold a key.
    pub(super) fn of_transport(error: &reqwest::Error) -> Self {
        let cause = std::iter::successors(std::error::Error::source(error), |&cause| cause.source()).last();
        let cause = cause.map_or_else(|| "no answer".to_owned(), ToString::to_string);
        Self::new(ModelErrorKind::Connection, format!("the connection failed ({cause})"))
    }

    pub(super) fn of_response(status: u16, body: &str, headers: &HeaderMap) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini puts its error in a list.
        let details = json.get(0).unwrap_or(&json).get("error").unwrap_or(&json);
        let words = message_in(details).unwrap_or(body.trim());
        let error = ModelError::from_status(status, body).with_message(format!("status {status}: {words}"));
        let mut failure =
            Self::from(retry_after(headers, details).into_iter().fold(error, ModelError::with_retry_after));
        failure.sequel = match header(headers, "x-should-retry") {
            _ if body.contains(MISALIGNED) => Sequel::End,
            _ if failure.error.kind() == ModelErrorKind::OutOfCredit => Sequel::Fallback,
            Some("true") => Sequel::Retry,
            Some("false") => Sequel::Fallback,
            _ => failure.sequel,
        };
        failure
    }

    /// The error that an event holds, in a stream that has begun with the status 200.
    pub(super) fn in_event(event: &Value) -> Option<Self> {
        let is_set = |value: &&Value| match value {
            Value::String(text) => !text.is_empty(),
            Value::Object(entries) => !entries.is_empty(),
            Value::Array(items) => !items.is_empty(),
            _ => false,
        };
        let inside = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
        // A gateway's framework has its own form, with nothing of a reply in it.
        let is_foreign = ["type", "choices", "candidates"].iter().all(|key| event[key].is_null());
        let is_one = [&event["type"], &event["object"]].iter().any(|kind| *kind == "error")
            || (is_foreign && [&event["detail"], &event["message"], &event["errors"]].iter().any(is_set))
            || [&event["error_type"], &event["error_message"]].iter().any(is_set);
        inside.into_iter().find(is_set).or(is_one.then_some(event)).map(Self::of_details)
    }

    pub(super) fn of_details(details: &Value) -> Self {
        let text = details.to_string();
        let code =
            |key| u16::try_from(details[key].as_u64().or_else(|| details[key].as_str()?.parse().ok())?).ok();
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let of_words = match ModelError::from_status(400, &text).kind() {
            ModelErrorKind::BadRequest if has(&["rate_limit", "too_many_requests"]) => 429,
            ModelErrorKind::BadRequest if has(&["authentication_error", "permission_error"]) => 401,
            ModelErrorKind::BadRequest if !has(&["invalid_", "policy_violation", "validation"]) => 500,
            _ => 400,
        };
        let status =
            code("code").or(code("status")).filter(|code| (400..600).contains(code)).unwrap_or(of_words);
        let mut failure =
            Self::new(ModelError::from_status(status, &text).kind(), message_in(details).unwrap_or(&text));
        if has(&[MISALIGNED]) {
            failure.sequel = Sequel::End;
        }
        failure
    }
}

fn message_in(details: &Value) -> Option<&str> {
    details["message"].as_str().or(details["error_message"].as_str()).or(details.as_str())
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

fn retry_after(headers: &HeaderMap, details: &Value) -> Option<Duration> {
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until = |text: &str| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    let geminis = || {
        let delay = details["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
        seconds(delay.strip_suffix('s')?)
    };
    let azures = || Some(seconds(header(headers, "retry-after-ms")?)? / 1000);
    header(headers, "retry-after")
        .and_then(|text| seconds(text).or_else(|| until(text)))
        .or_else(azures)
        .or_else(geminis)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pause(header: Option<&str>, body: &Value) -> Option<u64> {
        let headers =
            header.iter().map(|value| (reqwest::header::RETRY_AFTER, value.parse().unwrap())).collect();
        Failure::of_response(429, &body.to_string(), &headers)
            .error
            .retry_after()
            .map(|pause| pause.as_secs())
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
            (json!({"code": "project_spend_limit_exceeded"}), ModelErrorKind::OutOfCredit),
            (json!({"code": "context_length_exceeded"}), ModelErrorKind::ContextTooLong),
            (json!("This model's maximum prompt length is 131072"), ModelErrorKind::ContextTooLong),
            (
                json!("total number of tokens in the prompt cannot exceed 4081"),
                ModelErrorKind::ContextTooLong,
            ),
            (json!("`inputs` tokens + `max_new_tokens` must be <= 8193"), ModelErrorKind::ContextTooLong),
            (json!({"code": 403}), ModelErrorKind::Unauthorized),
            (json!({"code": "429"}), ModelErrorKind::RateLimited),
            (json!("the runner has stopped"), ModelErrorKind::Unavailable),
        ] {
            assert_eq!(
                Failure::in_event(&json!({"error": details})).unwrap().error.kind(),
                kind,
                "{details}"
            );
        }
        for harmless in [json!(null), json!(false), json!(""), json!({}), json!([])] {
            assert!(Failure::in_event(&json!({"error": harmless, "error_type": null})).is_none());
        }
    }
}
