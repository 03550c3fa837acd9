//! Which model an agent asks, who calls it, and what happens when that fails.

mod error;
mod family;
mod image;
pub mod provider;
mod server;
mod spec;
mod tuning;
mod usage;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::error::{ModelError, ModelErrorKind};
pub use self::family::Family;
pub use self::image::{IMAGE_KEY, IMAGE_TYPES, Image, data_url, split_data_url};
use self::provider::Provider;
pub use self::server::ServerModel;
pub use self::spec::{Key, ModelSpec, TokenSource};
pub use self::tuning::{ReasoningEffort, ToolChoice, Tuning};
pub use self::usage::TokenUsage;
use crate::Secret;
use crate::names::split_model;
use crate::work::{Callable, Work, address};

const MAX_FALLBACKS: usize = 8;

/// A model, written `provider/model`, and how it is reached. A string converts to a [hosted](Self::hosted) one.
///
/// ```
/// use conductor_ai::{Agent, Model};
///
/// let model = Model::hosted("provider/model").fallback("another/model");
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

/// An API in which a hosted model is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelApi {
    /// Anthropic's.
    Messages,
    /// Openai's newer one, which keeps a model's reasoning between turns.
    Responses,
    /// Openai's older one, which most other providers copy.
    ChatCompletions,
    /// Google's `generateContent`.
    Gemini,
}

impl Model {
    /// A model that our worker calls, which keeps text exact and streams it.
    ///
    /// Its key is the provider's usual variable in the worker's environment, such as `OPENAI_API_KEY`.
    pub fn hosted(name: impl AsRef<str>) -> Self {
        Self { chain: vec![ModelSpec::new(name.as_ref(), true)] }
    }

    /// A model that the Conductor server calls with its own key. The embedded engine refuses it.
    ///
    /// Your process still runs the loop, so a run moves only while one is up.
    /// The server changes text that begins like JSON, streams nothing, and drops the model's reasoning.
    pub fn server(name: impl AsRef<str>) -> Self {
        Self { chain: vec![ModelSpec::new(name.as_ref(), false)] }
    }

    /// The key of a hosted model. It stays in this process.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        self.with(|model| model.key = Some(Key::Given(Secret::new(key.as_ref().trim()))))
    }

    /// Takes the key of a hosted model from the engine's secret of this name.
    pub fn credential(self, name: impl AsRef<str>) -> Self {
        self.with(|model| model.key = Some(Key::Credential(name.as_ref().trim().to_owned())))
    }

    /// Sends what `fetch` returns as a bearer token, in place of a key, as Vertex and Microsoft Entra want it.
    ///
    /// A token is kept for a minute, or until the provider refuses it. A fetch that fails is retried as a call is.
    pub fn token_source<F, Fut>(self, fetch: F) -> Self
    where
        F: Fn() -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<String, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        self.with(|model| model.key = Some(Key::Source(Callable::from_async(move |()| fetch()))))
    }

    /// Where a hosted model's provider is, in place of a variable such as `OPENAI_BASE_URL`.
    ///
    /// With `openai/`, it may be any endpoint that is compatible.
    pub fn base_url(self, url: impl AsRef<str>) -> Self {
        self.with(|model| model.base_url = Some(url.as_ref().trim().to_owned()))
    }

    /// The API of a hosted model, in place of the one that its provider and its name suggest.
    pub fn api(self, api: ModelApi) -> Self {
        self.with(|model| model.api = Some(api))
    }

    /// Adds a header to each request of a hosted model, in place of any other of that name.
    pub fn header(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.with(|model| model.headers.insert(name.as_ref(), value.as_ref()))
    }

    /// Merges this object into the body of each request of a hosted model, at any depth. A `null` removes a field.
    pub fn extra_body(self, fields: Value) -> Self {
        self.with(|model| model.extra_body.push(fields))
    }

    /// Offers a hosted model a tool that its provider runs, such as a web search, as the provider's API writes it.
    ///
    /// No hook, guardrail or approval sees its calls. [`ModelReply::citations`](crate::ModelReply::citations) gives the sources.
    pub fn provider_tool(self, tool: Value) -> Self {
        self.with(|model| model.provider_tools.push(tool))
    }

    /// Spaces this process's requests to a hosted model evenly, so that a minute has at most this many.
    ///
    /// A call that waits holds no slot of the worker, and uses none of its retries.
    pub fn requests_per_minute(self, requests: u32) -> Self {
        self.with(|model| model.requests_per_minute = Some(requests))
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

    /// How long a call is repeated after [retryable](ModelErrorKind::is_retryable) failures, up to a week,
    /// before a fallback is asked.
    ///
    /// By default a fallback is asked within seconds, and a call is given up after ten minutes, or 40 s for the server's model.
    pub fn retry_for(self, time: Duration) -> Self {
        self.with(|model| model.retry_time = Some(time))
    }

    /// Adds a model that takes over a call which fails. Both must be hosted, or neither. A string is of this model's kind.
    pub fn fallback(mut self, fallback: impl Into<Self>) -> Self {
        let is_hosted = self.is_hosted();
        for mut model in fallback.into().chain {
            model.is_hosted &= is_hosted || !model.is_plain();
            self.chain.push(model);
        }
        self
    }

    /// As `provider/model`.
    pub fn name(&self) -> &str {
        &self.chain[0].name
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
            return Some(format!(
                "`{name}` and its fallbacks must all be `Model::hosted`, as a string is, or all `Model::server`"
            ));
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
        Self::hosted(name).with(|model| model.spelling.is_plain = true)
    }
}

impl From<&Self> for Model {
    fn from(model: &Self) -> Self {
        model.clone()
    }
}
