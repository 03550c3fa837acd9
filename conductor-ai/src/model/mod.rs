//! Which model an agent asks, who calls it, and what happens when that fails.

mod error;
mod image;
pub mod provider;
mod usage;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::error::{ModelError, ModelErrorKind};
pub use self::image::{IMAGE_KEY, IMAGE_TYPES, Image, data_url, split_data_url};
use self::provider::{Live, Provider, Request, Response};
pub use self::usage::TokenUsage;
use crate::Secret;
use crate::builtin::check_url;
use crate::names::{check_credential, split_model, tidy_model};
use crate::work::{Callable, Work, address};

const HOSTED_RETRY_TIME: Duration = Duration::from_secs(600);
/// Four attempts.
const SERVER_RETRY_TIME: Duration = Duration::from_secs(40);
const MAX_RETRY_TIME: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_FALLBACKS: usize = 8;

/// A model, written `provider/model`, and how it is reached. A string converts to one that the server calls.
///
/// ```
/// use conductor_ai::{Agent, Model};
///
/// let model = Model::hosted("anthropic/claude-sonnet-4-6").fallback(Model::hosted("openai/gpt-5"));
/// let agent = Agent::builder("coder").model(model).build()?;
/// # Ok::<(), conductor_ai::BuildError>(())
/// ```
///
/// Each setting is for the model that it is called on, and not for its fallbacks.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Model {
    /// The model itself, and then its fallbacks.
    pub(crate) chain: Vec<ModelSpec>,
}

/// One model of a chain.
#[derive(Clone, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct ModelSpec {
    pub name: String,
    pub is_hosted: bool,
    pub key: Option<Key>,
    pub base_url: Option<String>,
    pub provider: Option<ProviderFn>,
    pub cache_marks: Option<bool>,
    retry_time: Option<Duration>,
}

/// A user's [`Provider`].
pub type ProviderFn = Callable<(Request, Live), Result<Response, ModelError>>;

/// Where a key comes from, if not from the provider's usual variable.
#[derive(Clone, Debug)]
pub enum Key {
    /// The program has given it.
    Given(Secret),
    /// The server sends its secret of this name with each task.
    Credential(String),
}

impl Model {
    /// A model that our worker calls, which keeps text exact and streams it. That is local work,
    /// and needs the feature `models` of `conductor-ai-runtime`.
    ///
    /// Its key is the provider's usual variable in the worker's environment, such as `OPENAI_API_KEY`.
    pub fn hosted(name: impl AsRef<str>) -> Self {
        Self::new(name.as_ref(), true)
    }

    /// A model that the server calls with its own key, so that no worker is needed.
    pub fn server(name: impl AsRef<str>) -> Self {
        Self::new(name.as_ref(), false)
    }

    /// The key of a hosted model. It stays in this process.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        self.with(|model| model.key = Some(Key::Given(Secret::new(key.as_ref().trim()))))
    }

    /// Takes the key of a hosted model from the server's secret of this name.
    pub fn credential(self, name: impl AsRef<str>) -> Self {
        self.with(|model| model.key = Some(Key::Credential(name.as_ref().trim().to_owned())))
    }

    /// Where a hosted model's provider is, in place of a variable such as `OPENAI_BASE_URL`.
    ///
    /// With `openai/`, it may be any endpoint that is compatible.
    pub fn base_url(self, url: impl AsRef<str>) -> Self {
        self.with(|model| model.base_url = Some(url.as_ref().trim().to_owned()))
    }

    /// Has `provider` make the calls of a hosted model, whose name may then have any first part.
    pub fn provider(self, provider: impl Provider) -> Self {
        let provider = Arc::new(provider);
        let call = Callable::new(address(&provider), move |(request, live)| {
            let provider = Arc::clone(&provider);
            Work::Async(Box::pin(async move { provider.call(request, live).await }))
        });
        self.with(|model| model.provider = Some(call))
    }

    /// With `false`, a hosted model of anthropic is not asked to cache the conversation.
    pub fn cache_marks(self, are_set: bool) -> Self {
        self.with(|model| model.cache_marks = Some(are_set))
    }

    /// How long a call is repeated after [retryable](ModelErrorKind::is_retryable) failures, up to a week.
    ///
    /// The default is ten minutes for a hosted model, and 40 s for the server's.
    pub fn retry_for(self, time: Duration) -> Self {
        self.with(|model| model.retry_time = Some(time))
    }

    /// Adds a model that takes over a call which has failed for good. Both must be hosted, or neither.
    pub fn fallback(mut self, fallback: impl Into<Self>) -> Self {
        self.chain.extend(fallback.into().chain);
        self
    }

    /// As `provider/model`.
    pub fn name(&self) -> &str {
        &self.chain[0].name
    }

    fn new(name: &str, is_hosted: bool) -> Self {
        let model = ModelSpec {
            name: tidy_model(name),
            is_hosted,
            key: None,
            base_url: None,
            provider: None,
            cache_marks: None,
            retry_time: None,
        };
        Self { chain: vec![model] }
    }

    fn with(mut self, change: impl FnOnce(&mut ModelSpec)) -> Self {
        change(&mut self.chain[0]);
        self
    }

    pub(crate) fn is_hosted(&self) -> bool {
        self.chain[0].is_hosted
    }

    /// The first mistake in it.
    pub(crate) fn problem(&self) -> Option<String> {
        if self.chain.iter().any(|model| model.is_hosted != self.is_hosted()) {
            let name = self.name();
            return Some(format!("`{name}` and its fallbacks must all be `Model::hosted`, or none of them"));
        }
        if self.chain.len() > MAX_FALLBACKS + 1 {
            return Some(format!("`{}` may have {MAX_FALLBACKS} fallbacks; drop some", self.name()));
        }
        self.chain.iter().find_map(|model| {
            let problem = || Some(format!("the model `{}`: {}", model.name, model.problem()?));
            split_model(&model.name).err().or_else(problem)
        })
    }
}

impl<T: AsRef<str>> From<T> for Model {
    fn from(name: T) -> Self {
        Self::server(name)
    }
}

impl From<&Self> for Model {
    fn from(model: &Self) -> Self {
        model.clone()
    }
}

impl ModelSpec {
    /// The provider, and its own name for the model.
    pub fn parts(&self) -> (&str, &str) {
        self.name.split_once('/').unwrap_or_default()
    }

    /// See [`Model::retry_for`].
    pub fn retry_time(&self) -> Duration {
        self.retry_time.unwrap_or(if self.is_hosted { HOSTED_RETRY_TIME } else { SERVER_RETRY_TIME })
    }

    /// Whether that is not the default.
    pub fn has_own_retry_time(&self) -> bool {
        self.retry_time.is_some()
    }

    /// The name of the server's secret that is its key.
    pub fn credential(&self) -> Option<&str> {
        if let Some(Key::Credential(name)) = &self.key { Some(name) } else { None }
    }

    fn problem(&self) -> Option<String> {
        let has_workers_settings = self.key.is_some()
            || self.base_url.is_some()
            || self.provider.is_some()
            || self.cache_marks.is_some();
        let rules = [
            (
                !self.is_hosted && has_workers_settings,
                "only `Model::hosted` takes a key, a base URL, a provider or `cache_marks`",
            ),
            (
                self.provider.is_some() && (self.base_url.is_some() || self.cache_marks.is_some()),
                "your own provider is given no `base_url` or `cache_marks`; keep them in it",
            ),
            (
                self.cache_marks.is_some() && self.parts().0 != "anthropic",
                "only anthropic takes `cache_marks`; drop it",
            ),
            (
                matches!(&self.key, Some(Key::Given(key)) if key.expose().is_empty()),
                "`api_key` is empty; leave it out to use the provider's variable",
            ),
            (self.retry_time() > MAX_RETRY_TIME, "`retry_for` may be a week at most"),
        ];
        let broken = rules.into_iter().find(|(broken, _)| *broken).map(|(_, problem)| problem.to_owned());
        broken
            .or_else(|| check_url(self.base_url.as_ref()?).err())
            .or_else(|| check_credential(self.credential()?).err())
    }
}

/// Leaves out the base URL, which may hold a key.
impl fmt::Debug for ModelSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple(if self.is_hosted { "Hosted" } else { "Server" }).field(&self.name).finish()
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Given(own), Self::Given(other)) => own.expose() == other.expose(),
            (Self::Credential(own), Self::Credential(other)) => own == other,
            _ => false,
        }
    }
}
