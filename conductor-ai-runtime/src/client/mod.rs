//! Conductor's HTTP API.

mod auth;
mod database;
mod executions;
mod keyed;
mod metadata;
mod moved;
mod patience;
mod search;
mod server;
mod tasks;

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;

use self::auth::Tokens;
pub(crate) use self::database::LOST_STEP;
use self::database::refusal_in;
pub(crate) use self::executions::{
    Correlated, Counts, Execution, Record, ServerEvent, Start, TaskRecord, WorkflowStatus,
};
pub(crate) use self::keyed::{JOURNAL, idle_task, run_id};
pub(crate) use self::patience::patiently;
pub(crate) use self::search::{Found, PAGE_SIZE, Search, milliseconds, time_at};
pub(crate) use self::server::ProviderStatus;
pub(crate) use self::tasks::{Task, TaskStatus, TaskUpdate};
use crate::error::if_found;
use crate::{Config, Error, ErrorKind, Result};

/// No request is ever sent to it.
const NO_SERVER: &str = "http://embedded.invalid";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const BETWEEN_SPARE_MOMENTS: Duration = Duration::from_millis(200);
const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone)]
pub(crate) struct Api(Arc<Connection>);

struct Connection {
    /// The embedded engine has none.
    http: Option<reqwest::Client>,
    base: Url,
    tokens: Tokens,
    /// When the next request that only a timer has prompted may go.
    next_spare_moment: Mutex<Instant>,
    refuses_nul: OnceCell<bool>,
}

/// A request that can be sent more than once.
pub(crate) struct Request<'a> {
    api: &'a Api,
    method: Method,
    url: Url,
    body: Option<String>,
    timeout: Option<Duration>,
}

impl Api {
    pub fn new(config: &Config) -> Result<Self> {
        let base = if config.is_embedded() { Config::new(NO_SERVER).api_url() } else { config.api_url() }?;
        let http = match &config.http_client {
            _ if config.is_embedded() => None,
            Some(client) => Some(client.clone()),
            None => Some(http_client(&base)?),
        };
        let (tokens, next_spare_moment) = (Tokens::new(config.auth.clone())?, Mutex::new(Instant::now()));
        Ok(Self(Arc::new(Connection { http, base, tokens, next_spare_moment, refuses_nul: OnceCell::new() })))
    }

    fn http(&self) -> Result<&reqwest::Client> {
        let problem = "the embedded engine cannot do that; set CONDUCTOR_SERVER_URL to a Conductor server";
        self.0.http.as_ref().ok_or_else(|| Error::invalid(problem))
    }

    /// Whether the server is on this machine.
    #[cfg(feature = "models")]
    pub fn is_local(&self) -> bool {
        is_loopback(&self.0.base)
    }

    /// Takes a turn among all who look at a run on a timer. A thousand of those at their own pace
    /// would leave the server no time for the runs.
    pub async fn spare_moment(&self) {
        let mut next = self.0.next_spare_moment.lock().await;
        tokio::time::sleep_until(*next).await;
        *next = Instant::now() + BETWEEN_SPARE_MOMENTS;
    }

    /// Each segment stays one segment, whatever it holds.
    pub fn request(&self, method: Method, segments: &[&str]) -> Request<'_> {
        let mut url = self.0.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend(segments);
        }
        Request { api: self, method, url, body: None, timeout: Some(REQUEST_TIMEOUT) }
    }

    pub fn get(&self, segments: &[&str]) -> Request<'_> {
        self.request(Method::GET, segments)
    }

    pub fn post(&self, segments: &[&str], body: &impl serde::Serialize) -> Request<'_> {
        Request { body: serde_json::to_string(body).ok(), ..self.request(Method::POST, segments) }
    }

    pub fn put(&self, segments: &[&str], body: &impl serde::Serialize) -> Request<'_> {
        Request { method: Method::PUT, ..self.post(segments, body) }
    }

    /// For a reply that is an id.
    async fn text_of(&self, response: Response) -> Result<String> {
        Ok(response.text().await.map_err(|error| self.unreachable(error))?.trim().to_owned())
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        let error = error.without_url();
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        let cause = cause.map_or_else(|| "no answer".to_owned(), ToString::to_string);
        let server = self.0.base.origin().ascii_serialization();
        let message = format!(
            "cannot reach the Conductor server at {server} ({cause}); start it, or set CONDUCTOR_SERVER_URL"
        );
        Error::new(ErrorKind::Unreachable, message).with_source(error)
    }
}

/// Without a `url`, for hosts on the internet.
pub(crate) fn http_client<'a>(url: impl Into<Option<&'a Url>>) -> Result<reqwest::Client> {
    // A redirect would take the token's header to another host.
    let builder = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        // Some APIs refuse a request without one.
        .user_agent(concat!("conductor-ai/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none());
    let loopback = url.into().filter(|url| is_loopback(url));
    let builder = if loopback.is_some() { builder.no_proxy() } else { builder };
    // Reading the system's roots costs memory, and fails on a machine that has none.
    #[cfg(feature = "tls")]
    let builder =
        if loopback.is_some_and(|url| url.scheme() == "http") { builder.tls_certs_only([]) } else { builder };
    builder.build().map_err(|error| {
        Error::invalid(format!("cannot set up HTTP: {error}; see `Config::http_client`")).with_source(error)
    })
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

impl Request<'_> {
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// Sends it again only after a reply that shows that it had no effect.
    pub async fn send(&self) -> Result<Response> {
        let body = match &self.body {
            Some(body) => Some(self.api.storable(body).await),
            None => None,
        };
        self.send_as_it_is(body.as_deref()).await
    }

    async fn send_as_it_is(&self, body: Option<&str>) -> Result<Response> {
        // A 404 of another form may be from a gateway that has lost its route to the server. If the
        // server answers, it is the server's after all, unless the route has only just come back.
        let is_doubtful =
            |error: &Error| error.kind() == ErrorKind::Unreachable && error.status() == Some(404);
        let error = match self.send_signed(body).await {
            Err(error) if is_doubtful(&error) => error,
            sent => return sent,
        };
        if Box::pin(self.api.get(&["version"]).send_signed(None)).await.is_err() {
            let message = format!(
                "{error}; no Conductor server answers there, so start it, or set CONDUCTOR_SERVER_URL"
            );
            return Err(Error::new(ErrorKind::Unreachable, message).with_status(404));
        }
        let sent = Box::pin(self.send_signed(body)).await;
        sent.map_err(|error| if is_doubtful(&error) { error.with_kind(ErrorKind::NotFound) } else { error })
    }

    /// Sends it once, and reads the reply as JSON.
    pub async fn json_once<T: DeserializeOwned>(&self) -> Result<T> {
        self.parse(&self.text_once().await?)
    }

    /// For a request that is safe to repeat, which a short outage then does not fail.
    pub async fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.parse(&self.text().await?)
    }

    /// As [`json`](Self::json), with `None` for what the server does not have.
    pub async fn json_if_found<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        Ok(if_found(self.json().await)?.flatten())
    }

    /// As [`json`](Self::json), for a reply that says nothing.
    pub async fn done(&self) -> Result<()> {
        (|| self.done_once()).retry(brief_backoff()).when(Error::is_retryable).await
    }

    pub async fn done_once(&self) -> Result<()> {
        // A connection is reused only once its reply has been read.
        drop(self.send().await?.bytes().await);
        Ok(())
    }

    /// Sends it once, or twice if the token had expired.
    async fn send_signed(&self, body: Option<&str>) -> Result<Response> {
        let tokens = &self.api.0.tokens;
        let token = tokens.current(self.api, None).await?;
        let mut response = self.transmit(body, |request| tokens.sign(request, token.as_ref())).await?;
        if token.is_some() && matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let token = tokens.current(self.api, token.as_ref()).await?;
            response = self.transmit(body, |request| tokens.sign(request, token.as_ref())).await?;
        }
        self.successful(response).await
    }

    async fn transmit(
        &self,
        body: Option<&str>,
        sign: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let mut request = sign(self.api.http()?.request(self.method.clone(), self.url.clone()));
        if let Some(body) = body {
            request = request.header(reqwest::header::CONTENT_TYPE, "application/json").body(body.to_owned());
        }
        if let Some(timeout) = self.timeout {
            request = request.timeout(timeout);
        }
        request.send().await.map_err(|error| self.api.unreachable(error))
    }

    /// Apart from [`parse`](Self::parse), so that the retries are not compiled again for each type of reply.
    async fn text(&self) -> Result<String> {
        (|| self.text_once()).retry(brief_backoff()).when(Error::is_retryable).await
    }

    async fn text_once(&self) -> Result<String> {
        self.send().await?.text().await.map_err(|error| self.api.unreachable(error))
    }

    fn parse<T: DeserializeOwned>(&self, body: &str) -> Result<T> {
        // Serde's own message could quote a secret from a task.
        serde_json::from_str(&database::without_stand_ins(if body.is_empty() { "null" } else { body }))
            .map_err(|error| {
                let problem = format!(
                    "is not what Conductor sends (column {}); check CONDUCTOR_SERVER_URL",
                    error.column()
                );
                Error::new(
                    ErrorKind::Server,
                    format!("the reply to {} {} {problem}", self.method, self.url.path()),
                )
            })
    }

    async fn successful(&self, response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let is_refusal = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        // A refusal of credentials may repeat them.
        let body = if is_refusal { String::new() } else { response.text().await.unwrap_or_default() };
        if let Some(refusal) = refusal_in(&body) {
            return Err(Error::invalid(refusal).with_status(status.as_u16()));
        }
        let (kind, remedy) = match status {
            _ if is_refusal => (
                ErrorKind::Unauthorized,
                "; check CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET, or the token source",
            ),
            // The server's own errors have this field.
            StatusCode::NOT_FOUND if body.contains(r#""retryable""#) => (ErrorKind::NotFound, ""),
            StatusCode::NOT_FOUND => (ErrorKind::Unreachable, ""),
            _ if status.is_redirection() => {
                (ErrorKind::Server, "; set CONDUCTOR_SERVER_URL to where it redirects")
            }
            _ => (ErrorKind::Server, ""),
        };
        let message =
            format!("{} {} gave {status}{}{remedy}", self.method, self.url.path(), explanation(&body));
        Err(Error::new(kind, message).with_status(status.as_u16()))
    }
}

/// Reads data that a model or a tool made. If it is nested too deep to parse, it counts as absent,
/// so that it cannot take the rest of the reply with it.
fn if_readable<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(deserializer)?.get()).unwrap_or_default())
}

fn explanation(body: &str) -> String {
    let text = match serde_json::from_str::<Value>(body) {
        Ok(error) if error.is_object() => {
            let details = error["validationErrors"].as_array().into_iter().flatten();
            [&error]
                .into_iter()
                .chain(details)
                .filter_map(|part| part["message"].as_str())
                .collect::<Vec<_>>()
                .join("; ")
        }
        _ if body.trim_start().starts_with('<') => String::new(),
        _ => body.trim().to_owned(),
    };
    if text.is_empty() {
        text
    } else {
        format!(": {}", text.chars().take(MAX_MESSAGE_CHARS).collect::<String>())
    }
}

/// A timeout as the server takes it: rounded up, and within its integers.
pub(crate) fn whole_seconds(timeout: Duration) -> u64 {
    timeout
        .as_secs()
        .saturating_add(u64::from(timeout.subsec_nanos() > 0))
        .min(i32::MAX.unsigned_abs().into())
}

/// About two seconds in all, so that a server that is not there is reported promptly.
fn brief_backoff() -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_times(5).with_jitter()
}

/// For what must get through in the end.
pub(crate) fn patient_backoff() -> ExponentialBuilder {
    brief_backoff().with_max_delay(Duration::from_secs(2)).without_max_times()
}
