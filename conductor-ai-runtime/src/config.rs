//! The settings of a client or runtime.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use conductor_ai::__runtime::{BoxFuture, Values};
use conductor_ai::{HookContext, Secret, ToolError};
use reqwest::Url;

use crate::error::BoxError;
use crate::trace::Tracer;
use crate::{Error, Result};

const DEFAULT_SERVER_URL: &str = "http://localhost:8080/api";
const SQLITE: &str = "sqlite:";
#[cfg(feature = "embedded")]
const IN_MEMORY: &str = ":memory:";
const MAX_SLOTS: usize = 1_000_000;

/// By the name of the credential that each gives.
pub(crate) type Resolvers =
    BTreeMap<String, Arc<dyn Fn(HookContext) -> BoxFuture<Result<Option<Secret>, ToolError>> + Send + Sync>>;

/// Where runs are stored, and how they are served. Mistakes are reported when it is used.
///
/// ```
/// use std::time::Duration;
///
/// use conductor_ai_runtime::{AgentRuntime, Config};
///
/// let config = Config::new("http://localhost:8080").domain("staging").shutdown_grace(Duration::from_secs(60));
/// let runtime = AgentRuntime::new(config)?;
/// # Ok::<(), conductor_ai_runtime::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Config {
    server_url: String,
    /// The embedded engine's, in place of a server.
    #[cfg(feature = "embedded")]
    pub(crate) storage: Option<Storage>,
    secrets: BTreeMap<String, Secret>,
    pub(crate) build_id: Option<String>,
    pub(crate) auth: Auth,
    pub(crate) http_client: Option<reqwest::Client>,
    #[cfg(feature = "models")]
    pub(crate) model_http_client: Option<reqwest::Client>,
    pub(crate) domain: Option<String>,
    pub(crate) max_tasks: usize,
    pub(crate) max_tasks_per_tool: usize,
    pub(crate) file_memory: usize,
    /// In a test, a run that only sleeps goes on at once.
    pub(crate) skips_sleeps: bool,
    pub(crate) lease: Duration,
    pub(crate) shutdown_grace: Duration,
    pub(crate) values: Values,
    pub(crate) tracer: Tracer,
    pub(crate) resolvers: Resolvers,
}

#[cfg(feature = "embedded")]
#[derive(Clone)]
pub(crate) enum Storage {
    File(std::path::PathBuf),
    /// The engine puts its database here, so that the clones of a `Config` share it.
    Memory(Arc<std::sync::OnceLock<Arc<dyn std::any::Any + Send + Sync>>>),
}

#[derive(Clone)]
pub(crate) enum Auth {
    None,
    Key { key: String, secret: Secret },
    Source { header: String, fetch: Arc<dyn Fn() -> BoxFuture<Result<String, BoxError>> + Send + Sync> },
}

impl Config {
    /// The defaults, for the server at this URL. `/api` is added if it is missing.
    ///
    /// A URL such as `sqlite:agents.db` names a file for the embedded engine, and `sqlite::memory:` none.
    pub fn new(server_url: impl Into<String>) -> Self {
        let server_url = server_url.into();
        Self {
            #[cfg(feature = "embedded")]
            storage: sqlite_path(&server_url).filter(|path| !path.is_empty()).map(|path| {
                if path.eq_ignore_ascii_case(IN_MEMORY) {
                    Storage::Memory(Arc::default())
                } else {
                    Storage::File(path.into())
                }
            }),
            server_url,
            secrets: BTreeMap::new(),
            build_id: None,
            auth: Auth::None,
            http_client: None,
            #[cfg(feature = "models")]
            model_http_client: None,
            domain: None,
            max_tasks: 512,
            max_tasks_per_tool: 128,
            skips_sleeps: false,
            file_memory: 128 * 1024 * 1024,
            lease: Duration::from_secs(10),
            shutdown_grace: Duration::from_secs(25),
            values: Values::default(),
            tracer: Tracer::default(),
            resolvers: Resolvers::new(),
        }
    }

    /// Runs agents in this process, and stores their runs in this SQLite file, which is made if it is missing.
    ///
    /// ```
    /// use conductor_ai_runtime::{AgentRuntime, Config};
    ///
    /// let runtime = AgentRuntime::new(Config::embedded("agents.db").secret("SHOP_KEY", "dummy"))?;
    /// # Ok::<(), conductor_ai_runtime::Error>(())
    /// ```
    #[cfg(feature = "embedded")]
    pub fn embedded(path: impl AsRef<std::path::Path>) -> Self {
        let path = Some(path.as_ref()).filter(|path| !path.as_os_str().is_empty());
        Self { storage: path.map(|path| Storage::File(path.to_owned())), ..Self::new(SQLITE) }
    }

    /// The same with no file, so that nothing outlasts the process. Its clones share one store.
    #[cfg(feature = "embedded")]
    pub fn in_memory() -> Self {
        Self::new(format!("{SQLITE}{IN_MEMORY}"))
    }

    /// Reads `CONDUCTOR_SERVER_URL`, `CONDUCTOR_AUTH_KEY` and `CONDUCTOR_AUTH_SECRET`.
    ///
    /// An empty variable counts as unset. The default server is `http://localhost:8080/api`.
    pub fn from_env() -> Result<Self> {
        Self::from_variables(variable)
    }

    pub(crate) fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let config =
            Self::new(variable("CONDUCTOR_SERVER_URL").unwrap_or_else(|| DEFAULT_SERVER_URL.to_owned()));
        config.check_place()?;
        match (variable("CONDUCTOR_AUTH_KEY"), variable("CONDUCTOR_AUTH_SECRET")) {
            (Some(key), Some(secret)) => Ok(config.key(key, secret)),
            (None, None) => Ok(config),
            _ => Err(Error::invalid("set both CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET, or neither")),
        }
    }

    /// Signs in with a key and its secret. A server without authentication ignores them.
    pub fn key(mut self, key: impl Into<String>, secret: impl Into<String>) -> Self {
        self.auth = Auth::Key { key: key.into(), secret: Secret::new(secret) };
        self
    }

    /// Sends what `fetch` returns as the value of `header`, such as `Authorization`.
    ///
    /// A value is kept for a minute, or until the server refuses it.
    pub fn token_source<F, Fut>(mut self, header: impl Into<String>, fetch: F) -> Self
    where
        F: Fn() -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        self.auth = Auth::Source { header: header.into(), fetch: Arc::new(move || Box::pin(fetch())) };
        self
    }

    /// Makes the requests to the server with this `reqwest` 0.13 client, for your own TLS roots or proxy.
    pub fn http_client(mut self, client: reqwest::Client) -> Self {
        self.http_client = Some(client);
        self
    }

    /// The same for the requests to the providers of hosted models.
    ///
    /// Give it `redirect::Policy::none()`, as ours has, since a redirect takes most providers' keys along.
    #[cfg(feature = "models")]
    pub fn model_http_client(mut self, client: reqwest::Client) -> Self {
        self.model_http_client = Some(client);
        self
    }

    /// Keeps this deployment's tasks in queues of their own.
    ///
    /// The runs that it starts are served only by workers with the same domain.
    pub fn domain(mut self, domain: impl AsRef<str>) -> Self {
        self.domain = Some(domain.as_ref().trim().to_owned()).filter(|domain| !domain.is_empty());
        self
    }

    /// The most tasks that run at once. The default is 512.
    pub fn max_tasks(mut self, limit: usize) -> Self {
        self.max_tasks = limit;
        self
    }

    /// The most calls of one tool, hook or guardrail that run at once. The default is 128.
    pub fn max_tasks_per_tool(mut self, limit: usize) -> Self {
        self.max_tasks_per_tool = limit;
        self
    }

    /// How many bytes of attachments and long results are being stored at once, and how many are being used by model
    /// calls, hooks and guardrails. More wait for their turn. The default is 128 MiB.
    pub fn file_memory(mut self, bytes: usize) -> Self {
        self.file_memory = bytes;
        self
    }

    /// How long a server waits to hear from the process that has a run, before it hands that to another.
    ///
    /// It is renewed while the run has work. It is in whole seconds, and the default is 10 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// How long running tasks get to finish at shutdown. The default is 25 s.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.shutdown_grace = grace;
        self
    }

    /// Gives tools and hooks a value that they ask for by its type, such as a database pool.
    pub fn provide<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.values.insert(value);
        self
    }

    /// Gives the credential `name` to the tools, hooks, guardrails and models that declare it. It is never stored.
    ///
    /// Without this, the embedded engine reads the variable `CONDUCTOR_SECRET_NAME`, as a server does. With a server, it
    /// stands in place of the server's own secret as [a resolver](Self::resolve_credential) does, and cannot be a model's key.
    pub fn secret(mut self, name: impl AsRef<str>, value: impl Into<String>) -> Self {
        let secret = Secret::new(value);
        if !self.is_embedded() {
            return self.resolve_credential(name, move |_| std::future::ready(Ok(Some(secret.clone()))));
        }
        self.secrets.insert(name.as_ref().trim().to_owned(), secret);
        self
    }

    /// Names this program's code, such as by its commit. The default comes from the executable.
    ///
    /// A run is served only by the build that it was started for, or by the one that has last begun to serve its agent.
    pub fn build_id(mut self, id: impl AsRef<str>) -> Self {
        self.build_id = Some(id.as_ref().trim().to_owned());
        self
    }

    /// Has `resolve` give the credential `name` for each call that declares it, such as the token of the run's user.
    ///
    /// The value never goes to the server, whose own secret of that name is not used. With `None` the call does not run,
    /// and the model is told. An error counts as the call's.
    ///
    /// ```
    /// # async fn token_of(_: &str) -> std::io::Result<Option<String>> { Ok(None) }
    /// use conductor_ai::Secret;
    ///
    /// let config = conductor_ai_runtime::Config::from_env()?.resolve_credential("GITHUB_TOKEN", async |ctx| {
    ///     Ok(token_of(ctx.session_id().unwrap_or_default()).await?.map(Secret::new))
    /// });
    /// # Ok::<(), conductor_ai_runtime::Error>(())
    /// ```
    pub fn resolve_credential<F, Fut>(mut self, name: impl AsRef<str>, resolve: F) -> Self
    where
        F: Fn(HookContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Option<Secret>, ToolError>> + Send + 'static,
    {
        self.resolvers.insert(name.as_ref().trim().to_owned(), Arc::new(move |ctx| Box::pin(resolve(ctx))));
        self
    }

    /// Makes spans for agents, model calls and tools with this `opentelemetry` 0.33 tracer.
    ///
    /// Give one to each process that starts or serves runs.
    #[cfg(feature = "otel")]
    pub fn tracer(
        mut self,
        tracer: impl opentelemetry::trace::Tracer<Span: Send + Sync + 'static> + Send + Sync + 'static,
    ) -> Self {
        self.tracer = self.tracer.with(opentelemetry::global::BoxedTracer::new(Box::new(tracer)));
        self
    }

    /// With `true`, spans also hold messages, arguments, results and the text of errors, before any guardrail has seen them.
    #[cfg(feature = "otel")]
    pub fn trace_content(mut self, is_included: bool) -> Self {
        self.tracer.has_content = is_included;
        self
    }

    /// The server or the file, without any password.
    pub(crate) fn place(&self) -> Option<String> {
        let server = self.api_url().map(|url| url.origin().ascii_serialization()).ok();
        server.or(sqlite_path(&self.server_url).map(|path| format!("{SQLITE}{path}")))
    }

    pub(crate) fn is_embedded(&self) -> bool {
        sqlite_path(&self.server_url).is_some()
    }

    /// On the embedded engine. The plain variable `NAME` is never read.
    #[cfg(feature = "embedded")]
    pub(crate) fn secret_named(&self, name: &str) -> Option<Secret> {
        let given = self.secrets.get(name).cloned();
        given
            .or_else(|| variable(&format!("CONDUCTOR_SECRET_{name}")).map(Secret::new))
            .filter(|secret| !secret.expose().is_empty())
    }

    fn check_place(&self) -> Result<()> {
        if !self.is_embedded() {
            return self.api_url().map(drop);
        }
        #[cfg(feature = "embedded")]
        let problem = self
            .storage
            .is_none()
            .then_some("the database has no path; write one such as `sqlite:agents.db`");
        #[cfg(not(feature = "embedded"))]
        let problem = Some("a `sqlite:` URL needs the `embedded` feature of conductor-ai-runtime");
        problem.map_or(Ok(()), |problem| Err(Error::invalid(problem)))
    }

    /// The URL is not repeated in an error, since it may hold a password.
    pub(crate) fn api_url(&self) -> Result<Url> {
        let url =
            Url::parse(self.server_url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(mut url) = url.filter(|url| url.query().is_none() && url.fragment().is_none()) else {
            return Err(Error::invalid(format!(
                "the server's URL (CONDUCTOR_SERVER_URL) must look like {DEFAULT_SERVER_URL}, or like sqlite:agents.db"
            )));
        };
        if url.scheme() == "https" && !cfg!(feature = "tls") && self.http_client.is_none() {
            return Err(Error::invalid("an https server needs the `tls` feature of conductor-ai-runtime"));
        }
        let path = url.path().trim_end_matches('/');
        let base = if path.to_ascii_lowercase().ends_with("/api") {
            &path[..path.len() - "/api".len()]
        } else {
            path
        };
        url.set_path(&format!("{base}/api"));
        Ok(url)
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.check_place()?;
        let is_word = |domain: &str| domain.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let problem = if self
            .domain
            .as_deref()
            .is_some_and(|domain| !is_word(domain) || domain.eq_ignore_ascii_case("NO_DOMAIN"))
        {
            "`domain` takes letters, digits, `_`, `-` and `.`, and not the server's word `NO_DOMAIN`"
                .to_owned()
        } else if [self.max_tasks, self.max_tasks_per_tool]
            .iter()
            .any(|limit| !(1..=MAX_SLOTS).contains(limit))
        {
            format!("`max_tasks` and `max_tasks_per_tool` must be from 1 to {MAX_SLOTS}")
        } else if self.file_memory < 1024 * 1024 {
            "`file_memory` counts bytes, and must be at least 1 MiB".to_owned()
        } else if self.lease.subsec_nanos() != 0 || !(1..=3600).contains(&self.lease.as_secs()) {
            "`lease` must be whole seconds, from 1 to 3600".to_owned()
        } else if self.build_id.as_ref().is_some_and(String::is_empty) {
            "`build_id` is empty; leave it out to have that of the executable".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem))
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Config")
            .field("server", &self.place())
            .field("domain", &self.domain)
            .finish_non_exhaustive()
    }
}

/// What follows the scheme, if that is `sqlite`.
fn sqlite_path(url: &str) -> Option<&str> {
    let (_, path) = url
        .trim()
        .split_at_checked(SQLITE.len())
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(SQLITE))?;
    Some(path.strip_prefix("//").unwrap_or(path).trim())
}

/// An environment variable without stray spaces, unless it is empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_as_people_type_it_names_the_same_server() {
        for typed in
            ["http://h:1", "http://h:1/", " http://h:1/api \r\n", "http://h:1/api/", "HTTP://H:1/API"]
        {
            assert_eq!(Config::new(typed).api_url().unwrap().as_str(), "http://h:1/api", "{typed:?}");
        }
        assert_eq!(Config::new("http://h/conductor").api_url().unwrap().as_str(), "http://h/conductor/api");
    }

    #[test]
    fn a_bad_url_names_the_variable_and_not_the_password() {
        for typed in ["localhost:8080", "", "ftp://u:hunter2@h", "http://h?key=hunter2"] {
            let error = Config::new(typed).api_url().unwrap_err().to_string();
            assert!(error.contains("CONDUCTOR_SERVER_URL") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_key_needs_its_secret() {
        let only_key = |name: &str| (name == "CONDUCTOR_AUTH_KEY").then(|| "k".to_owned());
        assert!(Config::from_variables(only_key).unwrap_err().to_string().contains("CONDUCTOR_AUTH_SECRET"));
        assert_eq!(Config::from_variables(|_| None).unwrap().api_url().unwrap().as_str(), DEFAULT_SERVER_URL);
    }

    #[test]
    fn debug_shows_no_secret() {
        let config = Config::new("http://user:hunter2@h").key("k", "hunter2");
        assert!(!format!("{config:?}").contains("hunter2"));
    }
}
