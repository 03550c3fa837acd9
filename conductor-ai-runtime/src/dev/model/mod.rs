//! A stand-in for the providers, which answers from a script.

mod anthropic;
mod chat_completions;
mod gemini;
mod media;
mod ollama;
mod openai;
mod reply;
mod request;
mod stream;

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use axum::{Json, Router};
use conductor_ai::{Model, ToolCall};
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::reply::Ending;
pub use self::reply::Reply;
pub use self::request::ModelRequest;
use self::stream::Frame;
use super::failure;
use crate::client::whole_seconds;
use crate::{Result, lock, random_id};

type Responder = Arc<dyn Fn(&ModelRequest) -> Reply + Send + Sync>;

/// A loopback server that speaks the APIs of openai, anthropic and ollama, and gemini to a hosted model.
///
/// Each model name, without its provider, has a script of its own, so tests can share one. It runs
/// on its own thread, until its last clone is dropped. As openai it also makes embeddings and
/// placeholder media, for any model name.
#[derive(Clone)]
pub struct ScriptedModel {
    url: String,
    stage: Arc<Stage>,
    _stop: Arc<DropGuard>,
}

#[derive(Default)]
struct Stage {
    responders: Mutex<HashMap<String, Responder>>,
    requests: Mutex<HashMap<String, Vec<Recorded>>>,
}

/// Reads a request again from its text. Parsed, those of a long run would take gigabytes.
type Recorded = Arc<dyn Fn() -> ModelRequest + Send + Sync>;

impl Stage {
    fn record(
        &self,
        body: Value,
        read: impl Fn(Value) -> ModelRequest + Send + Sync + 'static,
    ) -> ModelRequest {
        let (text, request) = (body.to_string(), read(body));
        let again = move || read(serde_json::from_str(&text).unwrap_or_default());
        lock(&self.requests).entry(request.model.clone()).or_default().push(Arc::new(again));
        request
    }

    async fn reply_to(&self, request: ModelRequest) -> Reply {
        let Some(responder) = lock(&self.responders).get(&request.model).cloned() else {
            return Reply::error(400, format!("the scripted model has no script for `{}`", request.model));
        };
        let token_limit = request.token_limit();
        let reply = tokio::task::spawn_blocking(move || responder(&request)).await;
        let mut reply =
            reply.unwrap_or_else(|error| Reply::error(400, format!("the script failed: {error}")));
        if reply.ending == Ending::CutOff && (reply.usage.input, reply.usage.output) == (0, 0) {
            reply.usage.output = token_limit;
        }
        reply
    }
}

impl ScriptedModel {
    /// Starts it at a free port.
    pub fn start() -> Result<Self> {
        let (stage, stop) = (Arc::new(Stage::default()), CancellationToken::new());
        let shared = Router::new()
            .route("/v1/responses", chat(openai::read, openai::write, openai::stream))
            .route(
                "/v1/chat/completions",
                chat(chat_completions::read, chat_completions::write, chat_completions::stream),
            )
            .route("/v1/messages", chat(anthropic::read, anthropic::write, anthropic::stream));
        // Azure and Bedrock have those under a prefix.
        let routes = media::routes()
            .nest("/openai", shared.clone())
            .nest("/anthropic", shared.clone())
            .merge(shared)
            .route("/publishers/anthropic/models/{method}", post(chat_as_claude_on_vertex))
            .route("/publishers/google/models/{method}", post(chat_as_gemini))
            .route("/api/chat", chat(chat_completions::read, ollama::write, chat_completions::stream))
            .route("/v1beta/models/{method}", post(chat_as_gemini))
            .layer(DefaultBodyLimit::disable())
            .with_state(Arc::clone(&stage));
        let url = serve(routes, stop.clone())
            .map_err(|error| failure(format!("cannot start the scripted model: {error}")))?;
        Ok(Self { url, stage, _stop: Arc::new(stop.drop_guard()) })
    }

    /// Where it listens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A hosted model that calls this one. `name` is `provider/model`, and its script is that of `model`.
    pub fn hosted(&self, name: impl AsRef<str>) -> Model {
        Model::hosted(name).base_url(&self.url).api_key("dummy")
    }

    /// Gives these replies to the requests for `model`, in order. One more request is an error, which shows it.
    pub fn script(&self, model: &str, replies: impl IntoIterator<Item = Reply>) {
        let replies: VecDeque<_> = replies.into_iter().collect();
        let (count, replies) = (replies.len(), Mutex::new(replies));
        self.respond_with(model, move |request| {
            let exhausted = || {
                let (model, number, shown) = (&request.model, count + 1, request.ending());
                Reply::error(400, format!("the script for `{model}` has no reply left for its request {number}, which ends:\n{shown}"))
            };
            lock(&replies).pop_front().unwrap_or_else(exhausted)
        });
    }

    /// Answers each request for `model` with what `responder` returns. It may block.
    pub fn respond_with(
        &self,
        model: &str,
        responder: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static,
    ) {
        lock(&self.stage.responders).insert(model.to_owned(), Arc::new(responder));
    }

    /// The requests that have come for `model`, oldest first.
    pub fn requests(&self, model: &str) -> Vec<ModelRequest> {
        let recorded = lock(&self.stage.requests).get(model).cloned().unwrap_or_default();
        recorded.iter().map(|read| read()).collect()
    }

    /// Those that have a script.
    pub(super) fn names(&self) -> Vec<String> {
        lock(&self.stage.responders).keys().cloned().collect()
    }
}

fn serve(routes: Router, stop: CancellationToken) -> std::io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let url = format!("http://{}", listener.local_addr()?);
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new().name("scripted-model".to_owned()).spawn(move || {
        executor.block_on(stop.run_until_cancelled(async {
            // Without this, each reply can wait 40 ms for an acknowledgement.
            let listener =
                axum::serve::ListenerExt::tap_io(tokio::net::TcpListener::from_std(listener)?, |io| {
                    drop(io.set_nodelay(true))
                });
            axum::serve(listener, routes).await
        }))
    })?;
    Ok(url)
}

type Write<T> = fn(&Reply, &[ToolCall]) -> T;

fn chat(
    read: fn(Value) -> ModelRequest,
    whole: Write<Value>,
    streamed: Write<Vec<Frame>>,
) -> MethodRouter<Arc<Stage>> {
    post(async move |State(stage): State<Arc<Stage>>, Json(body): Json<Value>| {
        let whole = (body["stream"] != true).then_some(whole);
        respond(&stage.reply_to(stage.record(body, read)).await, whole, streamed)
    })
}

async fn chat_as_gemini(
    State(stage): State<Arc<Stage>>,
    Path(method): Path<String>,
    Json(body): Json<Value>,
) -> Response {
    let request = stage.record(body, move |body| gemini::read(&method, body));
    respond(&stage.reply_to(request).await, None, gemini::stream)
}

async fn chat_as_claude_on_vertex(
    State(stage): State<Arc<Stage>>,
    Path(method): Path<String>,
    Json(body): Json<Value>,
) -> Response {
    let model = method.trim_end_matches(":streamRawPredict").to_owned();
    let request =
        stage.record(body, move |body| ModelRequest { model: model.clone(), ..anthropic::read(body) });
    respond(&stage.reply_to(request).await, None, anthropic::stream)
}

fn respond(reply: &Reply, whole: Option<Write<Value>>, streamed: Write<Vec<Frame>>) -> Response {
    if let Some(status) = reply.status {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
        let pause = reply.retry_after.map(|pause| (RETRY_AFTER, whole_seconds(pause)));
        return (status, AppendHeaders(pause), Json(json!({"error": {"message": reply.text}})))
            .into_response();
    }
    let fresh = |(name, arguments): &(String, Value)| {
        ToolCall::new(format!("call_{}", &random_id()[..16]), name, arguments.clone())
    };
    let calls: Vec<ToolCall> = reply.calls.iter().map(fresh).collect();
    let (content_type, frames) = match whole {
        Some(write) => ("application/json", stream::at_once(reply, &write(reply, &calls))),
        None => ("text/event-stream", streamed(reply, &calls)),
    };
    ([(CONTENT_TYPE, content_type)], stream::body(reply, frames)).into_response()
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ScriptedModel").field("url", &self.url).finish_non_exhaustive()
    }
}
