//! Why a model call failed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How providers say that a request is too long, in lower case.
const TOO_LONG: [&str; 18] = [
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input is too long",
    "input token count",
    "reduce the length",
    "prompt length",
    "prompt too long",
    "prompt exceeds",
    "model token limit",
    "maximum model length",
    "range of input length",
    "too large for model",
    "total number of tokens",
    "`inputs` tokens",
];

/// How they say that an account may spend no more, which no pause would change.
const SPENT: [&str; 9] = [
    "insufficient_quota",
    "credit balance",
    "credit_balance",
    "spend limit",
    "spend_limit",
    "spending limit",
    "spending cap",
    "usage_limit_exceeded",
    "api usage limits",
];

/// The failure of a call to a model's provider.
///
/// ```
/// use conductor_ai::{ModelError, ModelErrorKind};
///
/// let error = ModelError::from_status(429, "Slow down.");
/// assert_eq!(error.kind(), ModelErrorKind::RateLimited);
/// assert!(error.kind().is_retryable());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    kind: ModelErrorKind,
    status: Option<u16>,
    message: String,
    #[serde(skip)]
    retry_after: Option<Duration>,
}

/// What kind of failure a [`ModelError`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// Too many requests or tokens, for now.
    RateLimited,
    /// The provider is overloaded, or has failed.
    Unavailable,
    /// It could not be reached, or its reply broke off or stalled.
    Connection,
    /// It has refused the key.
    Unauthorized,
    /// The account has no credit left, or has reached its limit of spending.
    OutOfCredit,
    /// The conversation does not fit the model's context window.
    ContextTooLong,
    /// It has refused the request, such as for a model that it does not have.
    BadRequest,
    /// Anything else.
    #[serde(other)]
    Other,
}

impl ModelErrorKind {
    /// Whether the same request may succeed later. Only such a call is repeated.
    pub fn is_retryable(self) -> bool {
        matches!(self, Self::RateLimited | Self::Unavailable | Self::Connection)
    }
}

impl ModelError {
    /// A failure that has no HTTP status.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, status: None, message: message.into(), retry_after: None }
    }

    /// A provider's HTTP error. The status and the words of its body decide the kind.
    pub fn from_status(status: u16, body: impl Into<String>) -> Self {
        let message = body.into();
        let words = message.to_lowercase();
        let kind = match status {
            402 => ModelErrorKind::OutOfCredit,
            400 | 403 | 429 if SPENT.iter().any(|phrase| words.contains(phrase)) => {
                ModelErrorKind::OutOfCredit
            }
            429 => ModelErrorKind::RateLimited,
            408 | 500 | 502.. => ModelErrorKind::Unavailable,
            401 | 403 => ModelErrorKind::Unauthorized,
            // As gemini says it.
            400 if words.contains("api_key_invalid") => ModelErrorKind::Unauthorized,
            413 => ModelErrorKind::ContextTooLong,
            _ if TOO_LONG.iter().any(|phrase| words.contains(phrase)) => ModelErrorKind::ContextTooLong,
            _ => ModelErrorKind::BadRequest,
        };
        Self { kind, status: Some(status), message, retry_after: None }
    }

    /// Says that the provider wants no further attempt for this long.
    #[must_use]
    pub fn with_retry_after(self, pause: Duration) -> Self {
        Self { retry_after: Some(pause), ..self }
    }

    /// The same failure in other words.
    #[must_use]
    pub fn with_message(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ModelErrorKind {
        self.kind
    }

    /// The provider's HTTP status, if it gave one.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// See [`with_retry_after`](Self::with_retry_after). It is not kept in a run's record.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}
