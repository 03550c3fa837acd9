//! One model of a chain, as its setters have left it.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use super::provider::{Live, Request, Response};
use super::{Family, ModelApi, ModelError};
use crate::Secret;
use crate::headers::Headers;
use crate::names::{check_credential, tidy_model};
use crate::url::check_url;
use crate::work::Callable;

const HOSTED_RETRY_TIME: Duration = Duration::from_secs(600);
/// Four attempts.
const SERVER_RETRY_TIME: Duration = Duration::from_secs(40);
const MAX_RETRY_TIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// Those of a request that the loop cannot do without.
const OWN_FIELDS: [&str; 5] = ["stream", "messages", "input", "contents", "tools"];

/// A user's [`Provider`](super::provider::Provider).
pub type ProviderFn = Callable<(Request, Live), Result<Response, ModelError>>;
/// See [`Model::token_source`](super::Model::token_source).
pub type TokenSource = Callable<(), Result<String, Box<dyn std::error::Error + Send + Sync>>>;

/// One model of a chain.
#[derive(Clone, Default, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct ModelSpec {
    pub name: String,
    pub is_hosted: bool,
    pub key: Option<Key>,
    pub base_url: Option<String>,
    pub provider: Option<ProviderFn>,
    pub cache_marks: Option<bool>,
    pub api: Option<ModelApi>,
    pub headers: Headers,
    pub extra_body: Vec<Value>,
    pub provider_tools: Vec<Value>,
    pub requests_per_minute: Option<u32>,
    pub(super) retry_time: Option<Duration>,
    pub(super) spelling: Spelling,
}

/// How a model was written, which does not make it another model.
#[derive(Clone, Copy, Default)]
pub(super) struct Spelling {
    pub is_plain: bool,
}

/// Where a key comes from, if not from the provider's usual variable.
#[derive(Clone, Debug)]
pub enum Key {
    /// The program has given it.
    Given(Secret),
    /// The engine's secret of this name.
    Credential(String),
    /// The program fetches it, again and again.
    Source(TokenSource),
}

impl ModelSpec {
    pub(super) fn new(name: &str, is_hosted: bool) -> Self {
        Self { name: tidy_model(name), is_hosted, ..Self::default() }
    }

    /// The provider, and its own name for the model.
    pub fn parts(&self) -> (&str, &str) {
        self.name.split_once('/').unwrap_or_default()
    }

    /// Nothing is known of the models of a user's own provider.
    pub fn family(&self) -> Family {
        if self.provider.is_some() { Family::Other } else { Family::of(&self.name) }
    }

    /// Whether it was named by a string alone.
    pub fn is_plain(&self) -> bool {
        self.spelling.is_plain
    }

    /// Whether it is asked as anthropic's own models are.
    pub fn is_anthropics(&self) -> bool {
        matches!(self.family(), Family::Claude(_))
            || (self.provider.is_none() && self.parts().0 == "anthropic")
    }

    /// See [`Model::retry_for`](super::Model::retry_for).
    pub fn retry_time(&self) -> Duration {
        self.retry_time.unwrap_or(if self.is_hosted { HOSTED_RETRY_TIME } else { SERVER_RETRY_TIME })
    }

    /// Whether that is not the default.
    pub fn has_own_retry_time(&self) -> bool {
        self.retry_time.is_some()
    }

    /// The name of the engine's secret that is its key.
    pub fn credential(&self) -> Option<&str> {
        if let Some(Key::Credential(name)) = &self.key { Some(name) } else { None }
    }

    pub(super) fn problem(&self) -> Option<String> {
        let shapes_requests = self.base_url.is_some()
            || self.cache_marks.is_some()
            || self.api.is_some()
            || !self.headers.is_empty()
            || !self.extra_body.is_empty()
            || !self.provider_tools.is_empty();
        let has_workers_settings = shapes_requests
            || self.key.is_some()
            || self.provider.is_some()
            || self.requests_per_minute.is_some();
        let rules = [
            (
                !self.is_hosted && has_workers_settings,
                "only `Model::hosted` takes a key, a base URL or any setting but `retry_for`; \
                 for `Model::server`, set those on the server",
            ),
            (
                self.provider.is_some() && shapes_requests,
                "your own provider is given no `base_url`, `api`, `header`, `extra_body`, `provider_tool` or \
                 `cache_marks`; keep them in it",
            ),
            (
                self.cache_marks.is_some() && !self.is_anthropics(),
                "only anthropic takes `cache_marks`, and Claude at other hosts; drop it",
            ),
            (
                matches!(&self.key, Some(Key::Given(key)) if key.expose().is_empty()),
                "`api_key` is empty; leave it out to use the provider's variable",
            ),
            (self.retry_time() > MAX_RETRY_TIME, "`retry_for` may be a week at most"),
            (
                self.requests_per_minute == Some(0),
                "`requests_per_minute` is 0; leave it out to have no limit",
            ),
            (
                !self.extra_body.iter().chain(&self.provider_tools).all(Value::is_object),
                "`extra_body` and `provider_tool` each take a JSON object",
            ),
            (
                self.headers.credentials().next().is_some(),
                "a header is sent as it is written, with no `${NAME}` filled in; use `credential` for the key",
            ),
        ];
        let broken = rules.into_iter().find(|(broken, _)| *broken).map(|(_, problem)| problem.to_owned());
        broken
            .or_else(|| self.replaced_field())
            .or_else(|| self.headers.problems(&[].into()).into_iter().next())
            .or_else(|| check_url(self.base_url.as_ref()?).err())
            .or_else(|| check_credential(self.credential()?).err())
    }

    fn replaced_field(&self) -> Option<String> {
        let is_set = |field: &&str| self.extra_body.iter().any(|fields| fields.get(field).is_some());
        let field = OWN_FIELDS.into_iter().find(is_set)?;
        Some(format!(
            "`extra_body` would replace the request's own `{field}`; drop that, and add a tool with `provider_tool`"
        ))
    }
}

/// Leaves out the base URL and the headers, which may hold a key.
impl fmt::Debug for ModelSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple(if self.is_hosted { "Hosted" } else { "Server" }).field(&self.name).finish()
    }
}

impl PartialEq for Spelling {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Given(own), Self::Given(other)) => own.expose() == other.expose(),
            (Self::Credential(own), Self::Credential(other)) => own == other,
            (Self::Source(own), Self::Source(other)) => own == other,
            _ => false,
        }
    }
}
